#include "model/defaults.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "nn/description.h"

namespace tandem {
namespace {

bool chooses_layers(const TrainOptions& options) {
  return options.hidden.empty() && options.net.empty() && !options.start;
}

bool chooses_penalty(const TrainOptions& options) { return options.l2 == 0 && !options.c; }

void choose_ensemble(TrainOptions& options) {
  if (chooses_layers(options) && !options.ensemble && options.restarts == 1) options.ensemble = 3;
}

TrainOptions for_lm(TrainOptions options) {
  options.solver = "lm";
  if (chooses_layers(options)) options.hidden = {8, 8};
  return options;
}

// Levenberg-Marquardt wins by far on few precise numbers, and costs too much on many.
bool suits_lm(const TrainOptions& options, const TableShape& shape) {
  const Index residuals = shape.rows * shape.outputs;
  return shape.task == Task::regress && residuals <= 1000 &&
         count_parameters(network_text(for_lm(options), shape.outputs), shape.inputs) <= 500;
}

void choose_adam(TrainOptions& options, const TableShape& shape) {
  options.solver = "adam";
  options.anneal = true;
  if (chooses_layers(options)) options.hidden.assign(2, shape.rows < 100'000 ? 64 : 128);
  if (!options.hidden.empty() && !options.activation) options.activation = Activation::relu;
  if (chooses_penalty(options)) options.c = (shape.task == Task::regress ? 0.125 : 0.25);

  // A step moves every weight by about the rate, so it moves a unit further the more inputs that has.
  Index widest = 64;
  for (const DenseLayer& layer : parse_layers(network_text(options, shape.outputs), {1, 1, shape.inputs}).dense) {
    widest = std::max(widest, layer.inputs);
  }
  options.learning_rate = 0.08 / std::sqrt(static_cast<double>(widest));
  const Index batch = std::clamp<Index>(static_cast<Index>(std::bit_floor<std::size_t>(shape.rows / 200)), 256, 8192);
  options.batch_size = batch;
  const Index epochs = options.ensemble.value_or(1) > 1 ? 25 : 60;
  if (!options.iterations) options.iterations = std::max(epochs, 500 / ceil_div(shape.rows, batch));
}

void choose_solver(TrainOptions& options, const TableShape& shape) {
  if (options.learning_rate || options.batch_size || options.anneal) {
    fail<OptionError>(
        "a learning rate, a batch size and annealing need a solver that has them, such as adam, not auto");
  }
  if (options.bayesian) {
    options.solver = "lm";
  } else if (options.target_loss) {
    options.solver = "lbfgs";
  } else {
    const bool is_small = suits_lm(options, shape);
    choose_ensemble(options);
    if (is_small) {
      options.solver = "lm";
      options.bayesian = chooses_penalty(options);
    } else {
      choose_adam(options, shape);
    }
  }
}

}  // namespace

std::string network_text(const TrainOptions& options, Index outputs) {
  if (options.start) return to_string(options.start->members().front());
  if (!options.net.empty()) return options.net;
  std::string text;
  for (const Index units : options.hidden) {
    text += fmt::format("dense({}) {} ", units, to_string(options.activation.value_or(Activation::tanh)));
  }
  return text + fmt::format("dense({})", outputs);
}

TrainOptions with_defaults(TrainOptions options, const TableShape& shape) {
  const bool has_an_end = options.iterations || options.target_loss;
  const bool is_automatic = options.solver == "auto";
  if (options.solver == "lm" && !options.compute.dtype && !options.compute.tf32) options.compute.dtype = Dtype::float64;
  if (is_automatic) choose_solver(options, shape);
  if (options.solver == "lm") options = for_lm(options);
  if (chooses_layers(options)) options.hidden = {64, 64};

  // A penalty of our choosing keeps the fit from the noise. Otherwise held-out rows have to.
  const bool is_regularised = (is_automatic || options.bayesian) && !options.patience;
  const bool holds_out = !has_an_end && !is_regularised && shape.rows >= 200;
  if (!options.validation && !options.validation_fraction) options.validation_fraction = holds_out ? 0.1 : 0;
  return options;
}

}  // namespace tandem
