#pragma once

#include <cmath>
#include <span>
#include <variant>

#include "model/error_bars/error_bar.h"
#include "model/preprocess/fitted.h"
#include "tandem/model/internal/model.h"
#include "tandem/nn/objective.h"

namespace tandem {

// One or more networks whose outputs are averaged. They have the same inputs, outputs, dtype and device.
using Ensemble = std::vector<Network>;

// Why a model lacks its error bars or its domain.
enum class Uncalibrated { earlier_release, no_held_rows, trained_further, weights_set };

// It completes the sentence "There are no error bars, since ...".
std::string_view cause_and_remedy(Uncalibrated reason);

// What a Model holds.
struct ModelState {
  Preprocessor preprocessor;
  Loss loss = Loss::squared;  // The loss in training, which settles how outputs become predictions.
  std::variant<Ensemble, NeighborEstimator> estimator;
  bool reports_spread = false;
  // Each network's weight in the mean. They sum to 1, and are equal if there are none.
  std::vector<double> shares = {};
  std::optional<HeldOutScore> held_out = {};
  // How the default training trained each network, for going on from them: float64, on the CPU, a row for each.
  std::optional<Matrix> member_settings = {};
  // The first networks of a surrogate are terms of a sum, not an ensemble's peers. Their weights cancel to many digits,
  // so they need float64, and a later training leaves them as they are. Any other model has none.
  Index terms = 0;
  // What a training learned of its rows and its errors. There is a bar for each target of a regression, or there are none.
  // A model with bars has a domain, unless it takes images.
  std::optional<Domain> domain = {};
  std::vector<ErrorBar> error_bars = {};
  Uncalibrated uncalibrated = Uncalibrated::earlier_release;
  // The weights began in the default training on images. They are large, so simpleNN's penalty would undo them.
  bool is_from_recipe = false;

  // Whatever changes the networks must call this.
  void drop_calibration(Uncalibrated reason) {
    domain.reset();
    error_bars.clear();
    uncalibrated = reason;
  }

  // Whether this is a knn model with a radius, which may leave rows without a prediction.
  bool has_radius() const {
    const auto* const knn = std::get_if<NeighborEstimator>(&estimator);
    return knn != nullptr && knn->radius;
  }

  // The functions below are for a model with networks. Their `features` are just the model's, in its order.
  const Ensemble& ensemble() const { return std::get<Ensemble>(estimator); }
  const Network& network() const { return ensemble().front(); }  // The other members may have other layers.
  std::vector<double> shares_or_equal() const;
  // The features encoded or with their pixels reordered, and then scaled: in the networks' dtype, on the CPU.
  CodedInputs network_inputs(const Table& features) const;
  // The weighted mean of the networks' outputs, on the inputs' device.
  Matrix mean_outputs(const CodedInputs& inputs) const;
  // For each output, that mean's derivatives by dense inputs on the CPU, in float64.
  std::vector<Matrix> mean_derivatives(const Matrix& inputs) const;
};

// The model whose outputs are the sum of these networks'. It is on the CPU, in float64.
ModelState sum_of_terms(const Preprocessor& preprocessor, const std::vector<Network>& terms);

// Throws DataError for float32 features if their rounding exceeds the whole spread of a column in training.
void require_enough_digits(const Scaling& scaling, Dtype given);

// For running on a few rows, which do not repay compiling kernels for the networks.
Ensemble copy_on_host(const Ensemble& networks);

// The rows that had no neighbour within a knn model's radius.
Index count_unanswered(const Predictions& predictions);

// The scaled target that a regression's output predicts.
inline double to_scaled_target(double output, Loss loss) { return loss == Loss::poisson ? std::exp(output) : output; }

// Turns a classifier's outputs for one row into probabilities, in place.
void to_probabilities(std::span<double> outputs, Loss loss);

}  // namespace tandem
