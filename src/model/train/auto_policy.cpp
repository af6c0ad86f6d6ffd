#include "model/train/auto_policy.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/model.h"
#include "nn/layers.h"

namespace tandem {
namespace {

// The defaults are simpleNN's, except for images too small for its three poolings.
void choose_for_images(const TrainOptions& options, const DataProfile& data, Hyperparameters& chosen) {
  if (chosen.solver == "auto") chosen.solver = "newton";  // The default, for a checkpoint from before rules 6.
  chosen.c = c_for_images(options);
  if (!options.net.empty() || options.start) {
    chosen.layers = plain_layers_text(options, 0, data.outputs);
  } else if (std::min(data.input.height, data.input.width) >= 8) {
    chosen.layers = expand_preset("CNN_4layers", data.outputs);
  } else {
    chosen.layers = fmt::format("conv(32,kernel=3,pad=same) relu dense({})", data.outputs);
  }
}

void choose_for_table(const TrainOptions& options, const DataProfile& data, Hyperparameters& chosen) {
  // With no rows held out, nothing would keep L-BFGS from fitting the noise.
  const bool is_unchecked = options.validation_fraction == 0 && !options.target_loss;
  if (chosen.solver == "auto") chosen.solver = options.bayesian ? "lm" : is_unchecked ? "adam" : "lbfgs";
  chosen.layers = plain_layers_text(options, chosen.solver == "lm" ? 8 : 64, data.outputs);

  // Without a penalty that suits the data, held-out rows have to keep the network from fitting the noise.
  constexpr Index fewest_to_hold_out = 200;
  const bool needs_early_stopping = options.patience || !options.bayesian;
  const bool has_an_end = options.iterations || options.target_loss || options.is_partial;
  if (needs_early_stopping && !has_an_end && !options.validation && data.rows >= fewest_to_hold_out) {
    chosen.validation_fraction = options.validation_fraction.value_or(0.1);
  }
}

// The default training has its own decay, start and schedule, so these options can only be meant for Newton-CG.
bool asks_for_newton(const TrainOptions& options) {
  const bool has_penalty = options.l2 != 0 || options.c || options.bayesian;
  const bool stops_by_loss = options.target_loss || options.stagnation;
  return has_penalty || stops_by_loss || options.newton != NewtonOptions() || options.restarts != 1 ||
         options.initializer.value_or(Initializer::normal) != Initializer::normal || !has_convolutions(options);
}

}  // namespace

bool trains_on_images(const TrainOptions& options) {
  if (options.method != Method::net) return false;
  if (options.start) return options.start->members().front().takes_images();
  return options.shape || takes_images(options.net);
}

bool has_convolutions(const TrainOptions& options) {
  return trains_on_images(options) && (options.net.empty() || takes_images(options.net));
}

std::optional<double> c_for_images(const TrainOptions& options) {
  if (options.l2 != 0 || options.c || options.bayesian) return options.c;
  return options.start && state_of(*options.start).is_from_recipe ? HUGE_VAL : 0.01;
}

std::string solver_before_data(const TrainOptions& options) {
  if (options.solver != "auto") return options.solver;
  if (options.anneal || options.beta1 || options.beta2 || options.epsilon) return "adam";
  const bool has_schedule = options.schedule.value_or(RateSchedule::constant) != RateSchedule::constant;
  if (options.momentum || options.nesterov || options.decay || has_schedule) return "sgd";
  if (options.learning_rate || options.batch_size || options.shuffle.has_value() || options.schedule) return "adam";
  if (options.max_evaluations && !options.is_partial) return "lbfgs";
  if (options.is_partial || options.tolerance) return options.bayesian ? "lm" : "adam";
  return trains_on_images(options) && asks_for_newton(options) ? "newton" : "auto";
}

std::string hidden_layers_text(const std::vector<Index>& hidden, Activation activation, Index outputs) {
  std::string text;
  for (const Index units : hidden) text += fmt::format("dense({}) {} ", units, to_string(activation));
  return text + fmt::format("dense({})", outputs);
}

std::string plain_layers_text(const TrainOptions& options, Index width, Index outputs) {
  if (options.start) return to_string(options.start->members().front());
  if (!options.net.empty()) return expand_preset(options.net, outputs);
  return hidden_layers_text(options.hidden.empty() ? std::vector{width, width} : options.hidden,
                            options.activation.value_or(Activation::tanh), outputs);
}

Hyperparameters choose_hyperparameters(const TrainOptions& options, const DataProfile& data) {
  Hyperparameters chosen{.l2 = options.l2,
                         .c = options.c,
                         .bayesian = options.bayesian,
                         .solver = solver_before_data(options),
                         .learning_rate = options.learning_rate,
                         .batch_size = options.batch_size,
                         .anneal = options.anneal,
                         .iterations = options.is_partial ? options.iterations.value_or(1) : options.iterations,
                         .validation_fraction = options.validation_fraction.value_or(0),
                         .ensemble = options.ensemble.value_or(1)};
  (trains_on_images(options) ? choose_for_images : choose_for_table)(options, data, chosen);
  return chosen;
}

}  // namespace tandem
