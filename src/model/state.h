#pragma once

#include <span>
#include <string>
#include <variant>
#include <vector>

#include "model/preprocess/encoding.h"
#include "model/preprocess/features.h"
#include "tandem/model/model.h"
#include "tandem/nn/objective.h"

namespace tandem {

// How a table's cells relate to a network's inputs and outputs.
struct Preprocessor {
  Task task = Task::regress;
  ColumnKeys features;
  ColumnKeys targets;
  Scaling scaling;
  Scaling target_scaling;           // For regression.
  std::vector<std::string> labels;  // For classifying.
  PixelOrder pixel_order = PixelOrder::hwc;
  Encoding encoding = {};
  bool has_text_labels = false;  // Even if they look like numbers.

  Index feature_count() const { return std::ssize(features.positions); }
  Index inputs() const { return encoding.first_inputs(feature_count()).back(); }
  Index outputs() const { return task == Task::classify ? std::ssize(labels) : std::ssize(targets.positions); }

  // The same examples with just the columns that this preprocessor describes, in its order.
  Examples match(const Examples& examples, const Cluster& cluster = {}) const;
};

// Networks of one shape, whose outputs are averaged.
class Ensemble {
 public:
  explicit Ensemble(std::vector<Network> members) : members_(std::move(members)) {}

  const std::vector<Network>& members() const { return members_; }
  Matrix operator()(const Matrix& inputs) const;

 private:
  std::vector<Network> members_;
};

struct Model::State {
  Preprocessor preprocessor;
  Loss loss = Loss::squared;
  std::variant<Ensemble, NeighborEstimator> estimator;
  bool reports_spread = false;

  const Ensemble& ensemble() const { return std::get<Ensemble>(estimator); }
  const Network& network() const { return ensemble().members().front(); }
  // Matched features as the inputs that the networks take, before scaling.
  Table arranged(const Table& features) const;
};

// A network's outputs, in float64 on the CPU.
Matrix outputs_of(const Model::State& model, const Table& features);

// In place, for one row.
void to_probabilities(std::span<double> outputs, Loss loss);

// Throws unless there are rows, and as many of targets as of features.
void check_examples(const Features& features, const Table& targets, const Cluster& cluster = {});

}  // namespace tandem
