#include "model/solver.h"

#include "core/fail.h"
#include "io/text.h"

namespace tandem {
namespace {

template <class Method>
Method sampling_method(const TrainOptions& options) {
  Method method{.seed = options.seed};
  method.learning_rate = options.learning_rate.value_or(method.learning_rate);
  method.batch_size = options.batch_size.value_or(method.batch_size);
  return method;
}

RpropOptions rprop_method(const TrainOptions& options) {
  RpropOptions method;
  // On scaled data weights are small, and the published steps (0.1 at first, 50 at most) generalise worse.
  if (options.scale != Scale::none) method = {.initial_step = 0.01, .max_step = 0.1};
  try {
    if (options.solver != "auto") method.variant = parse_rprop_variant(options.solver);
  } catch (const OptionError&) {
    fail<OptionError>("unknown solver {}; choose auto, rprop+, rprop-, irprop+, irprop-, sgd or adam",
                      in_quotes(options.solver));
  }
  if (options.learning_rate || options.batch_size) {
    fail<OptionError>("a learning rate and a batch size are for the solvers sgd and adam, not {}", options.solver);
  }
  return method;
}

}  // namespace

Solver::Solver(const TrainOptions& options) {
  if (options.solver == "sgd") {
    method_ = sampling_method<SgdOptions>(options);
  } else if (options.solver == "adam") {
    method_ = sampling_method<AdamOptions>(options);
  } else {
    method_ = rprop_method(options);
  }
  // An epoch is many steps, so fewer of them are needed.
  const bool counts_epochs = !std::holds_alternative<RpropOptions>(method_);
  stopping_ = {.max_iterations = options.iterations.value_or(counts_epochs ? 100 : 1000),
               .target_loss = options.target_loss,
               .max_seconds = options.max_seconds,
               .patience = options.patience.value_or(counts_epochs ? 10 : 50),
               .keep_best = true,
               .progress = options.progress};
}

std::string Solver::name() const {
  if (const auto* rprop = std::get_if<RpropOptions>(&method_)) return std::string(to_string(rprop->variant));
  return std::holds_alternative<SgdOptions>(method_) ? "sgd" : "adam";
}

Summary Solver::run(SampledObjective& objective, Objective* validation, const Matrix& weights) const {
  Stopping stopping = stopping_;
  stopping.validation = validation;
  return std::visit([&](const auto& method) { return minimize(objective, weights, method, stopping); }, method_);
}

}  // namespace tandem
