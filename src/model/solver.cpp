#include "model/solver.h"

#include "core/fail.h"
#include "io/text.h"

namespace tandem {
namespace {

bool augments(const TrainOptions& options) { return options.shift != 0 || options.flip; }

template <class Method>
Method sampling_method(const TrainOptions& options, bool takes_images) {
  Method method{.seed = options.seed};
  method.learning_rate = options.learning_rate.value_or(method.learning_rate);
  method.batch_size = options.batch_size.value_or(method.batch_size);
  // A pass over all the images would add half to each epoch.
  if (takes_images) method.loss_rows = 2048;
  return method;
}

RpropOptions rprop_method(const TrainOptions& options) {
  RpropOptions method;
  // On scaled data weights are small, and the published steps (0.1 at first, 50 at most) generalise worse.
  if (options.scale != Scale::none) method = {.initial_step = 0.01, .max_step = 0.1};
  try {
    if (options.solver != "auto") method.variant = parse_rprop_variant(options.solver);
  } catch (const OptionError&) {
    fail<OptionError>("unknown solver {}; choose auto, rprop+, rprop-, irprop+, irprop-, newton, sgd or adam",
                      in_quotes(options.solver));
  }
  if (augments(options)) fail<OptionError>("shifts and flips are for the solvers newton, sgd and adam");
  return method;
}

NewtonOptions newton_method(const TrainOptions& options) {
  NewtonOptions method = options.newton;
  method.seed = options.seed;
  // Only a sample's images change.
  if (augments(options) && !method.gradient_rows) method.gradient_rows = std::numeric_limits<std::int32_t>::max();
  return method;
}

}  // namespace

Solver::Solver(const TrainOptions& options, bool takes_images) {
  if (options.solver == "sgd") {
    auto method = sampling_method<SgdOptions>(options, takes_images);
    method.momentum = options.momentum.value_or(0);
    method.decay = options.decay.value_or(0);
    method_ = method;
  } else if (options.solver == "adam") {
    method_ = sampling_method<AdamOptions>(options, takes_images);
  } else if (options.solver == "newton" || (options.solver == "auto" && takes_images)) {
    method_ = newton_method(options);
  } else {
    method_ = rprop_method(options);
  }
  const bool counts_epochs = name() == "sgd" || name() == "adam";
  if (!counts_epochs && (options.learning_rate || options.batch_size)) {
    fail<OptionError>("a learning rate and a batch size are for the solvers sgd and adam, not {}", options.solver);
  }
  if (name() != "sgd" && (options.momentum || options.decay)) {
    fail<OptionError>("momentum and decay are for the solver sgd, not {}", options.solver);
  }
  if (name() != "newton" && options.newton != NewtonOptions()) {
    fail<OptionError>("the options of Newton-CG are for the solver newton, not {}", options.solver);
  }

  const auto* newton = std::get_if<NewtonOptions>(&method_);
  const bool estimates_loss = newton != nullptr ? newton->gradient_rows.has_value() : counts_epochs && takes_images;
  const Index iterations = newton != nullptr ? 100 : !counts_epochs ? 1000 : takes_images ? 500 : 100;
  const Index patience = takes_images                         ? std::numeric_limits<Index>::max()
                         : counts_epochs || newton != nullptr ? 10
                                                              : 50;
  stopping_ = {.max_iterations = options.iterations.value_or(iterations),
               .target_loss = options.target_loss,
               .max_seconds = options.max_seconds,
               .patience = options.patience.value_or(patience),
               .keep_best = !estimates_loss,
               .progress = options.progress};
}

std::string Solver::name() const {
  if (const auto* rprop = std::get_if<RpropOptions>(&method_)) return std::string(to_string(rprop->variant));
  return std::array{"", "sgd", "adam", "newton"}[method_.index()];
}

Summary Solver::run(CurvedObjective& objective, Objective* validation, const Matrix& weights) const {
  Stopping stopping = stopping_;
  stopping.validation = validation;
  return std::visit([&](const auto& method) { return minimize(objective, weights, method, stopping); }, method_);
}

}  // namespace tandem
