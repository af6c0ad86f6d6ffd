#include "model/train/auto_policy.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/arithmetic.h"
#include "nn/layers.h"

namespace tandem {
namespace {

constexpr Index fewest_to_hold_out = 200;

class AutoPolicy {
 public:
  AutoPolicy(const TrainOptions& options, const DataProfile& data)
      : options_(options),
        data_(data),
        chosen_{.l2 = options.l2,
                .c = options.c,
                .bayesian = options.bayesian,
                .solver = solver_before_data(options),
                .learning_rate = options.learning_rate,
                .batch_size = options.batch_size,
                .anneal = options.anneal,
                .iterations = options.iterations,
                .validation_fraction = options.validation_fraction.value_or(0),
                .ensemble = options.ensemble.value_or(1)} {}

  Hyperparameters choose() {
    if (options_.is_partial) chosen_.iterations = options_.iterations.value_or(1);
    if (trains_on_images(options_)) {
      choose_for_images();
    } else {
      choose_for_table();
    }
    return chosen_;
  }

 private:
  bool chooses_layers() const { return options_.hidden.empty() && options_.net.empty() && !options_.start; }
  bool chooses_penalty() const { return options_.l2 == 0 && !options_.c && !options_.bayesian; }

  // The network's text. The width and the activation are for two hidden layers, unless the options give their own.
  std::string layers(Index width, Activation activation = Activation::tanh) const {
    if (options_.start) return to_string(options_.start->members().front());
    if (!options_.net.empty()) return expand_preset(options_.net, data_.outputs);
    std::string text;
    for (const Index units : options_.hidden.empty() ? std::vector{width, width} : options_.hidden) {
      text += fmt::format("dense({}) {} ", units, to_string(options_.activation.value_or(activation)));
    }
    return text + fmt::format("dense({})", data_.outputs);
  }
  Index parameters(Index width) const { return parameter_count(parse_layers(layers(width), data_.input)); }

  // The defaults are simpleNN's, except for images too small for its three poolings.
  void choose_for_images() {
    if (chooses_penalty()) chosen_.c = 0.01;
    if (!chooses_layers()) {
      chosen_.layers = layers(0);
    } else if (std::min(data_.input.height, data_.input.width) >= 8) {
      chosen_.layers = expand_preset("CNN_4layers", data_.outputs);
    } else {
      chosen_.layers = fmt::format("conv(32,kernel=3,pad=same) relu dense({})", data_.outputs);
    }
  }

  void choose_for_table() {
    const bool is_automatic = chosen_.solver == "auto";
    if (is_automatic) chosen_.solver = options_.bayesian ? "lm" : "lbfgs";
    chosen_.layers = layers(chosen_.solver == "lm" ? 8 : 64);
    if (is_automatic && !options_.bayesian && !options_.target_loss) choose_by_data();

    // Without a penalty that suits the data, held-out rows have to keep the network from fitting the noise.
    const bool needs_early_stopping = options_.patience || !(chosen_.bayesian || is_noisy_);
    const bool has_an_end = options_.iterations || options_.target_loss || options_.is_partial;
    if (needs_early_stopping && !has_an_end && !options_.validation && data_.rows >= fewest_to_hold_out) {
      chosen_.validation_fraction = options_.validation_fraction.value_or(0.1);
    }
  }

  void choose_by_data() {
    if (data_.task == Task::classify) return choose_for_noise(4);
    const Index residuals = data_.rows * data_.outputs;
    if (residuals <= 1000 && parameters(8) <= 500) {
      choose_ensemble();
      return choose_lm(8);
    }
    const double noise = data_.rows < fewest_to_hold_out ? 0.5 : data_.noise();
    if (noise > 0.05) return choose_for_noise(16 * noise);
    // Precise data repay a solver that converges.
    if (static_cast<double>(residuals) * std::pow(parameters(16), 2) <= 2e9 && parameters(16) <= 1000) choose_lm(16);
  }

  void choose_ensemble() {
    if (chooses_layers() && !options_.ensemble && options_.restarts == 1) chosen_.ensemble = 3;
  }

  void choose_lm(Index width) {
    chosen_.solver = "lm";
    chosen_.layers = layers(width);
    if (!chooses_penalty()) return;
    // A handful of rows cannot tell noise from signal, so they are fitted almost exactly.
    chosen_.bayesian = data_.effective_rows >= 10;
    if (!chosen_.bayesian) chosen_.l2 = 1e-5;
  }

  void choose_for_noise(double prior) {
    is_noisy_ = true;
    choose_ensemble();
    chosen_.layers = layers(data_.rows < 100'000 ? 64 : 128, Activation::relu);
    // On few rows, the whole prior would leave nothing of the fit.
    if (chooses_penalty()) chosen_.l2 = prior / std::max(data_.effective_rows, 1000.0);
    if (data_.rows > 1000) return choose_adam();
    chosen_.iterations = options_.iterations.value_or(100);
  }

  void choose_adam() {
    chosen_.solver = "adam";
    chosen_.anneal = true;
    // A step moves every weight by about the rate, so a unit with more inputs moves further.
    const Index widest =
        std::ranges::max(dense_layers(parse_layers(chosen_.layers, data_.input)), {}, &DenseLayer::inputs).inputs;
    chosen_.learning_rate = 0.08 / std::sqrt(static_cast<double>(std::max<Index>(64, widest)));
    const Index batch = std::clamp<Index>(static_cast<Index>(std::bit_floor<std::size_t>(data_.rows / 200)), 256, 8192);
    chosen_.batch_size = batch;
    chosen_.iterations = options_.iterations.value_or(std::max<Index>(40, 500 / ceil_div(data_.rows, batch)));
  }

  const TrainOptions& options_;
  const DataProfile& data_;
  Hyperparameters chosen_;
  bool is_noisy_ = false;
};

}  // namespace

bool trains_on_images(const TrainOptions& options) {
  if (options.method != Method::net) return false;
  if (options.start) return options.start->members().front().takes_images();
  return options.shape || takes_images(options.net);
}

bool has_convolutions(const TrainOptions& options) {
  return trains_on_images(options) && (options.net.empty() || takes_images(options.net));
}

std::string solver_before_data(const TrainOptions& options) {
  if (options.solver != "auto") return options.solver;
  if (options.anneal || options.beta1 || options.beta2 || options.epsilon) return "adam";
  const bool has_schedule = options.schedule.value_or(RateSchedule::constant) != RateSchedule::constant;
  if (options.momentum || options.nesterov || options.decay || has_schedule) return "sgd";
  if (options.learning_rate || options.batch_size || options.shuffle.has_value() || options.schedule) return "adam";
  if (options.max_evaluations && !options.is_partial) return "lbfgs";
  if (options.is_partial || options.tolerance) return options.bayesian ? "lm" : "adam";
  return trains_on_images(options) ? "newton" : "auto";
}

Hyperparameters choose_hyperparameters(const TrainOptions& options, const DataProfile& data) {
  return AutoPolicy(options, data).choose();
}

}  // namespace tandem
