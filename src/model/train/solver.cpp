#include "model/train/solver.h"

#include <limits>

#include "core/fail.h"
#include "io/bytes/text.h"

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
    method.variant = parse_rprop_variant(options.solver);
  } catch (const OptionError&) {
    fail<OptionError>(
        "unknown solver {}; choose auto, lm, lbfgs, newton, rprop+, rprop-, irprop+, irprop-, quickprop, manhattan, "
        "backprop, sgd or adam",
        in_quotes(options.solver));
  }
  return method;
}

NewtonOptions newton_method(const TrainOptions& options) {
  NewtonOptions method = options.newton;
  method.seed = options.seed;
  // Only a sample's images change.
  if (augments(options) && !method.gradient_rows) method.gradient_rows = std::numeric_limits<std::int32_t>::max();
  return method;
}

void check_solver_options(const TrainOptions& options, const std::string& name) {
  const auto require = [&](bool is_given, std::string_view what, std::initializer_list<std::string_view> solvers) {
    if (is_given && std::ranges::count(solvers, name) == 0) fail<OptionError>("{}, not {}", what, options.solver);
  };
  require(options.learning_rate.has_value(),
          "a learning rate is for the solvers manhattan, quickprop, backprop, sgd and adam",
          {"sgd", "adam", "manhattan", "quickprop", "backprop"});
  require(options.batch_size.has_value(), "a batch size is for the solvers sgd and adam", {"sgd", "adam"});
  require(options.momentum.has_value(), "momentum is for the solvers sgd and backprop", {"sgd", "backprop"});
  require(options.decay.has_value(), "decay is for the solver sgd", {"sgd"});
  require(options.newton != NewtonOptions(), "the options of Newton-CG are for the solver newton", {"newton"});
  if (options.newton.seed != 0 && options.newton.seed != options.seed) {
    fail<OptionError>("Newton-CG takes the training's seed, not one of its own");
  }
  require(options.anneal, "annealing is for the solver adam", {"adam"});
  require(options.bayesian, "Bayesian regularisation is for the solver lm", {"lm"});
  require(augments(options), "shifts and flips are for the solvers newton, sgd and adam", {"newton", "sgd", "adam"});
}

// Where no rows validate, the patience is with the training loss.
std::optional<Index> stagnation_limit(const TrainOptions& options) {
  if (options.validation || options.validation_fraction > 0 || !options.patience) return options.stagnation;
  return std::min(*options.patience, options.stagnation.value_or(*options.patience));
}

void divide(Iteration& state, double training, double validation) {
  state.loss /= training;
  if (state.validation_loss) *state.validation_loss /= validation;
}

}  // namespace

void divide_losses(Summary& summary, double training, double validation) {
  summary.initial_loss /= training;
  summary.final_loss /= training;
  if (summary.validation_loss) *summary.validation_loss /= validation;
  divide(summary.last, training, validation);
  for (Iteration& state : summary.history) divide(state, training, validation);
}

Solver::Solver(const TrainOptions& options, bool takes_images)
    : name_(options.solver == "auto" && takes_images ? "newton" : options.solver) {
  const auto rate_or = [&](double usual) { return options.learning_rate.value_or(usual); };
  if (name_ == "sgd") {
    auto method = sampling_method<SgdOptions>(options, takes_images);
    method.momentum = options.momentum.value_or(0);
    method.decay = options.decay.value_or(0);
    method_ = method;
  } else if (name_ == "adam") {
    method_.emplace<AdamOptions>(sampling_method<AdamOptions>(options, takes_images)).anneal = options.anneal;
  } else if (name_ == "newton") {
    method_ = newton_method(options);
  } else if (name_ == "lm") {
    method_ = LmOptions{.bayesian = options.bayesian};
  } else if (name_ == "lbfgs") {
    method_ = LbfgsOptions{.memory = 20};
  } else if (name_ == "manhattan") {
    method_ = ManhattanOptions{rate_or(ManhattanOptions().step)};
  } else if (name_ == "quickprop") {
    method_ = QuickpropOptions{rate_or(QuickpropOptions().learning_rate)};
  } else if (name_ == "backprop") {
    method_ = BackpropOptions{rate_or(BackpropOptions().learning_rate),
                              options.momentum.value_or(BackpropOptions().momentum)};
  } else {
    name_ = to_string(method_.emplace<RpropOptions>(rprop_method(options)).variant);
  }
  check_solver_options(options, name_);
  if (options.patience.value_or(1) < 1)
    fail<OptionError>("the patience must be at least 1, not {}", options.patience.value_or(1));

  const bool counts_epochs = name_ == "sgd" || name_ == "adam";
  const bool has_long_iterations = counts_epochs || name_ == "newton" || name_ == "lm";
  const Index iterations = counts_epochs && takes_images ? 500 : has_long_iterations ? 100 : 1000;
  // An annealed run gains most at its end.
  const Index patience = takes_images || options.anneal ? std::numeric_limits<Index>::max()
                         : has_long_iterations          ? 10
                                                        : 50;
  stopping_ = {.max_iterations = options.iterations.value_or(iterations),
               .target_loss = options.target_loss,
               .max_seconds = options.max_seconds,
               .patience = options.patience.value_or(patience),
               .keep_best = !options.is_partial && !(counts_epochs && takes_images),
               .progress = options.progress,
               .stagnation = stagnation_limit(options),
               .callback = options.callback,
               .checkpoint_seconds = options.checkpoint_seconds,
               // simpleNN's counts of iterations are a schedule.
               .is_planned = options.is_partial || (takes_images && !options.iterations),
               .reports_verdict = false};
}

bool Solver::keeps_weights_apart() const { return name_ != "newton" && name_ != "lbfgs" && name_ != "lm"; }

Summary Solver::run_on(CurvedObjective& objective, const std::function<LeastSquaresObjective&()>& squares,
                       const Matrix& weights, const Stopping& stopping) const {
  return std::visit(
      [&]<class Options>(const Options& method) {
        if constexpr (std::is_same_v<Options, LmOptions>) {
          return minimize(squares(), weights, method, stopping);
        } else {
          return minimize(objective, weights, method, stopping);
        }
      },
      method_);
}

Solver Solver::with_progress(ProgressCallback progress) const {
  Solver other = *this;
  other.stopping_.progress = std::move(progress);
  return other;
}

Summary Solver::run(const Objectives& objectives, const Matrix& weights, Index members, double share,
                    Checkpoint& checkpoint, SolverState& carried) const {
  const auto count = static_cast<double>(members);
  Stopping stopping = stopping_;
  stopping.validation = objectives.validation;
  stopping.carried = &carried;
  if (stopping.target_loss) *stopping.target_loss *= count;
  if (stopping.max_seconds) *stopping.max_seconds *= share;
  if (stopping.progress) {
    stopping.progress = [&](Progress now) {
      now.loss = now.loss.value_or(0) / count;
      return stopping_.progress(now);
    };
  }
  if (stopping.callback) {
    stopping.callback = [&](Index done, Iteration state) {
      divide(state, count, count);
      return stopping_.callback(done, state);
    };
  }
  checkpoint.begin_run(name_, objectives.training, weights, stopping);
  if (stopping.validation == nullptr) stopping.patience = Stopping().patience;
  Summary summary = run_on(objectives.training, objectives.squares, weights, stopping);
  divide_losses(summary, count, count);
  return summary;
}

}  // namespace tandem
