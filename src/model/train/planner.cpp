#include "model/train/planner.h"

#include <limits>

#include "core/fail.h"
#include "core/words.h"
#include "distributed/collectives.h"
#include "model/model.h"
#include "model/train/old_rules.h"
#include "model/train/option_table.h"
#include "tandem/core/internal/numbers.h"
#include "tandem/core/internal/output_file.h"
#include "tandem/core/profile.h"

namespace tandem {
namespace {

// The file to write, or an empty path. A stream is an OptionError.
std::filesystem::path checkpoint_path(const TrainOptions& options) {
  std::filesystem::path path = options.checkpoint.empty() ? options.resume : options.checkpoint;
  if (path.empty() || !output_target(path).is_stream()) return path;
  fail<OptionError>(
      "a checkpoint is replaced again and again, so {} cannot be a pipe, a device or an open descriptor; name a file",
      path.string());
}

int rules_of(const TrainOptions& options) {
  // checkpoint_path() refuses a pipe before anything is read from it.
  if (checkpoint_path(options).empty() || options.resume.empty()) return newest_rules;
  const Cluster& cluster = options.compute.cluster;
  return broadcast(cluster, cluster.is_first()
                                ? parse_integer<int>(read_checkpoint(options.resume).metadata["rules"]).value_or(1)
                                : 0);
}

// Huber's loss, the Poisson loss and a net that ends in one unit are for regression.
bool may_find_two_classes(const TrainOptions& options) {
  const std::size_t last = options.net.rfind("dense(");
  const bool has_one_output = last != std::string::npos && split_at(options.net.substr(last + 6), ')')[0] == "1";
  return options.loss != Loss::huber && options.loss != Loss::poisson && !has_one_output;
}

std::optional<ImagePlan> plan_images(const TrainOptions& options, int rules) {
  if (!trains_on_images(options)) return std::nullopt;
  ImagePlan plan{options.shape,
                 options.pixel_order,
                 has_convolutions(options),
                 {options.shift.value_or(0), options.flip.value_or(false), options.seed},
                 rules >= 6 && solver_before_data(options) == "auto"};
  if (options.start) {
    plan.shape = options.start->members().front().input_shape();
    plan.pixel_order = options.pixel_order.value_or(options.start->pixel_order());
    plan.starts_from_recipe = state_of(*options.start).is_from_recipe;
  }
  return plan;
}

Loss plan_loss(const TrainOptions& options, const DataPlan& data, Task task, bool is_multilabel) {
  if (is_multilabel) {
    const Loss loss = options.loss.value_or(Loss::binary_cross_entropy);
    if (loss == Loss::binary_cross_entropy) return loss;
    fail<OptionError>("a classifier of several targets takes the loss binary_cross_entropy, not {}", to_string(loss));
  }
  if (options.loss == Loss::binary_cross_entropy) {
    fail<OptionError>(
        "binary cross-entropy is for classifying several targets of 0 and 1; {}",
        task == Task::regress ? "if they are such, pass --task classify" : "for one, choose cross_entropy");
  }
  if (options.start && !options.loss) return state_of(*options.start).loss;
  if (task == Task::classify && options.loss == Loss::poisson) {
    fail<OptionError>("the loss poisson is for regression; if the targets are counts, pass --task regress");
  }
  if (options.start && (options.loss == Loss::poisson) != (state_of(*options.start).loss == Loss::poisson)) {
    fail<OptionError>(
        "the loss cannot change from {} to {}, since only poisson's outputs are logarithms; train a new model",
        to_string(state_of(*options.start).loss), to_string(*options.loss));
  }
  if (task == Task::regress && options.loss == Loss::cross_entropy) {
    fail<OptionError>("cross-entropy is for classifying; if the targets are classes, pass --task classify");
  }
  const bool is_as_in_simplenn = data.images && !data.is_for_recipe();
  return options.loss.value_or(task == Task::classify && !is_as_in_simplenn ? Loss::cross_entropy : Loss::squared);
}

Dtype plan_dtype(const TrainOptions& options) {
  if (options.compute.dtype) return *options.compute.dtype;
  if (solver_before_data(options) == "lm" && !trains_on_images(options) && !options.compute.tf32) return Dtype::float64;
  return options.start ? options.start->dtype() : Dtype::float32;
}

Solver plan_solver(const TrainOptions& options, const Hyperparameters& chosen, bool is_multilabel) {
  const std::string& name = chosen.solver;
  const auto rate_or = [&](double usual) { return chosen.learning_rate.value_or(usual); };
  const auto with_batches = [&](auto method) {
    method.learning_rate = rate_or(method.learning_rate);
    method.batch_size = chosen.batch_size.value_or(method.batch_size);
    method.seed = options.seed;
    method.shuffle = options.shuffle;
    // Taking the loss over all the images would add half to each epoch.
    if (trains_on_images(options)) method.loss_rows = 2048;
    return Solver{name, method};
  };
  if (name == "adam") {
    const AdamOptions usual;
    return with_batches(AdamOptions{.beta1 = options.beta1.value_or(usual.beta1),
                                    .beta2 = options.beta2.value_or(usual.beta2),
                                    .epsilon = options.epsilon.value_or(usual.epsilon),
                                    .anneal = chosen.anneal});
  }
  if (name == "sgd") {
    // Momentum learns far sooner, but a seed's results for other targets are promised to stay as they are without it.
    const double momentum = options.momentum.value_or(options.nesterov || is_multilabel ? 0.9 : 0);
    return with_batches(SgdOptions{.decay = options.decay.value_or(0),
                                   .momentum = momentum,
                                   .nesterov = options.nesterov && momentum > 0,  // At 0 both forms are the same.
                                   .schedule = options.schedule.value_or(RateSchedule::constant),
                                   .power = options.power.value_or(SgdOptions().power)});
  }
  if (name == "pack" || name == "recipe") return {name, {}};
  if (name == "lm") return {name, LmOptions{.bayesian = chosen.bayesian}};
  if (name == "lbfgs") {
    return {name, LbfgsOptions{.memory = 20,
                               .gradient_tolerance = options.tolerance.value_or(0),
                               .max_evaluations = options.max_evaluations}};
  }
  if (name == "manhattan") return {name, ManhattanOptions{rate_or(ManhattanOptions().step)}};
  if (name == "quickprop") return {name, QuickpropOptions{rate_or(QuickpropOptions().learning_rate)}};
  if (name == "backprop") {
    const BackpropOptions usual;
    return {name, BackpropOptions{rate_or(usual.learning_rate), options.momentum.value_or(usual.momentum)}};
  }
  if (name == "newton") {
    NewtonOptions newton = options.newton;
    newton.seed = options.seed;
    // Only the images of a sample are augmented, so the gradient takes a sample of all the rows.
    const bool augments = options.shift.value_or(0) != 0 || options.flip == true;
    if (augments && !newton.gradient_rows) newton.gradient_rows = std::numeric_limits<std::int32_t>::max();
    return {name, newton};
  }
  // On scaled data weights are small, and the published steps (0.1 at first, 50 at most) generalise worse.
  RpropOptions rprop;
  if (options.scale != Scale::none) rprop = {.initial_step = 0.01, .max_step = 0.1};
  rprop.variant = parse_rprop_variant(name);
  return {std::string(to_string(rprop.variant)), rprop};
}

Stopping plan_stopping(const TrainOptions& options, const Hyperparameters& chosen, const DataPlan& data) {
  const bool counts_epochs = chosen.solver == "sgd" || chosen.solver == "adam";
  const bool has_image_epochs = counts_epochs && data.images;
  const bool has_long_iterations = counts_epochs || chosen.solver == "newton" || chosen.solver == "lm";
  const Index usual_iterations = has_image_epochs ? 500 : has_long_iterations ? 100 : 1000;

  // An annealed run gains most at its end, so only validation that was asked for stops it early.
  const bool asks_for_validation = options.validation || options.validation_fraction > 0;
  const bool adapts = options.schedule == RateSchedule::adaptive;
  const bool seeks_plateau = adapts || (options.tolerance && chosen.solver != "lbfgs");
  const bool runs_to_end = !seeks_plateau && (data.images || chosen.solver == "pack" ||
                                              (chosen.anneal && (!asks_for_validation || data.rules < 2)));
  const Index usual_patience = runs_to_end ? std::numeric_limits<Index>::max() : has_long_iterations ? 10 : 50;

  // If no rows validate, the patience applies to the training loss.
  std::optional<Index> stagnation = options.stagnation;
  const Index patience = options.patience.value_or(usual_patience);
  const bool lacks_validation = !options.validation && chosen.validation_fraction == 0;
  if ((options.patience || (seeks_plateau && !stagnation)) && lacks_validation && data.rules >= 2) {
    stagnation = std::min(patience, stagnation.value_or(patience));
  }
  return {.max_iterations = chosen.iterations.value_or(usual_iterations),
          .target_loss = options.target_loss,
          .max_seconds = options.max_seconds,
          .patience = patience,
          .stagnation = stagnation,
          .tolerance = seeks_plateau ? options.tolerance.value_or(1e-4) : 0,
          .keep_best = !options.is_partial && !has_image_epochs,
          .progress = options.progress,
          .callback = options.callback,
          .checkpoint_seconds = options.checkpoint_seconds,
          // For images, simpleNN's default counts of iterations are a schedule and not a limit.
          .is_planned = options.is_partial || (data.images && !options.iterations),
          .reports_verdict = false};
}

EnsemblePlan plan_ensemble(const TrainOptions& options, const Hyperparameters& chosen) {
  const std::vector<Network> start = options.start ? options.start->members() : std::vector<Network>();
  const Index asked = std::max({std::ssize(start), options.ensemble.value_or(1), options.restarts});
  // A solver that updates each weight by that weight's own gradient cannot mix up the networks of a shared run.
  const bool is_elementwise = chosen.solver != "newton" && chosen.solver != "lbfgs" && chosen.solver != "lm";
  return {.trained = std::max(asked, chosen.ensemble),
          .kept = std::max(std::ssize(start), chosen.ensemble),
          .start = start,
          .initializer = options.initializer.value_or(Initializer::normal),
          .seed = options.seed,
          .can_share_runs = is_elementwise && !trains_on_images(options),
          // Checkpoints and a callback follow the runs one after another.
          .can_run_in_parallel = asked > 1 && options.checkpoint.empty() && options.resume.empty() && !options.callback,
          .reports_spread = options.start ? options.start->reports_spread() : options.ensemble > 1};
}

// The options that steer the solver. Checkpoints store this text, so it must never change. Options that define the
// problem are left out, since they show in the first loss.
std::string fingerprint(const TrainOptions& o, const Hyperparameters& chosen) {
  const NewtonOptions& n = o.newton;
  const auto shown = [](const auto& value) { return value ? fmt::format("{}", *value) : "-"; };
  std::string later;  // Options that earlier checkpoints lack appear only if they are given.
  const auto append = [&](std::string_view name, const auto& value) {
    if (value) later += fmt::format(" {} {}", name, *value);
  };
  append("shuffle", o.shuffle);
  append("nesterov", o.nesterov ? std::optional(true) : std::nullopt);
  append("schedule", o.schedule ? std::optional(to_string(*o.schedule)) : std::nullopt);
  append("power", o.power);
  append("beta1", o.beta1);
  append("beta2", o.beta2);
  append("epsilon", o.epsilon);
  append("evaluations", o.max_evaluations);
  append("tolerance", o.tolerance);
  return fmt::format(
      "seed {} rate {} batch {} momentum {} decay {} anneal {} bayesian {} shift {} flip {} newton {} {} {} {} {} {} "
      "{} {} {} {}{}",
      o.seed, shown(chosen.learning_rate), shown(chosen.batch_size), shown(o.momentum), shown(o.decay), chosen.anneal,
      chosen.bayesian, o.shift.value_or(0), o.flip.value_or(false), shown(n.curvature_rows), n.damping, n.damping_drop,
      n.damping_boost, n.cg_tolerance, n.max_cg_steps, n.sufficient_decrease, to_string(n.form), shown(n.gradient_rows),
      n.gradient_growth, later);
}

// A resumed run returns to its checkpoint's device, since another would round differently.
ComputeOptions plan_compute(const TrainOptions& options) {
  ComputeOptions compute = options.compute;
  if (!options.resume.empty() && compute.device == "auto" && compute.cluster.size() == 1) {
    compute.device = read_checkpoint(options.resume).metadata["device"];
  }
  return compute;
}

}  // namespace

DataPlan plan_data(const TrainOptions& options) {
  check_options(options);
  const int rules = rules_of(options);
  const std::optional<Loss> loss = options.start && !options.loss ? state_of(*options.start).loss : options.loss;
  return {.method = options.method,
          .task = trains_on_images(options) ? options.task.value_or(Task::classify) : options.task,
          .scale = options.scale,
          .categorical = options.categorical,
          .missing = options.missing,
          .labels_from = options.labels_from,
          .categories_from = options.categories_from,
          .row_weights = options.row_weights,
          .gradients = options.gradients,
          .class_weights = options.class_weights,
          .balances_classes = options.balances_classes,
          .is_for_pack = rules >= 4 && suits_pack(options),
          .has_old_order = rules < 4 && options.solver == "auto",
          .images = plan_images(options, rules),
          .start = options.start ? std::optional(state_of(*options.start).preprocessor) : std::nullopt,
          .memory = options.memory,
          .is_partial = options.is_partial,
          .may_find_two_classes = may_find_two_classes(options),
          .has_huber_loss = loss == Loss::huber,
          .has_poisson_loss = loss == Loss::poisson,
          .rules = rules,
          .progress = options.progress};
}

TrainingPlan plan_training(const TrainOptions& options, const DataPlan& data, const DataProfile& profile) {
  const ProfilePhase phase("choose_defaults");
  Hyperparameters chosen =
      choose_hyperparameters(data.rules < 4 ? chosen_before_rules_4(options, profile) : options, profile);
  std::optional<PackPlan> pack;
  if (const std::optional<std::string> layers = data.is_for_pack ? pack_layers(options, profile) : std::nullopt) {
    pack = plan_pack(options, profile, *layers);
    if (data.rules >= 5) pack->surrogate = plan_surrogate(options, profile, *pack);
    chosen.solver = "pack";
    chosen.layers = *layers;
    chosen.validation_fraction = options.validation_fraction.value_or(0);
  }
  std::optional<ImageRecipe> recipe;
  if (data.is_for_recipe()) {
    recipe = plan_image_recipe(options, profile);
    chosen = {.layers = recipe->course.layers, .solver = "recipe", .iterations = recipe->course.epochs};
  }
  if (!pack && !recipe && options.effort != Effort::standard) {
    fail<OptionError>("an effort is for the default training, and the other options ask for one plain network, by {}",
                      chosen.solver);
  }
  if ((pack || recipe) && options.compute.tuning != Tuning()) {
    fail<OptionError>("the default training has launches of its own sizes; to set them, name a solver");
  }
  const LossOptions loss{.loss = plan_loss(options, data, profile.task, profile.is_multilabel),
                         .l2 = chosen.l2,
                         .huber_delta = options.huber_delta.value_or(1)};
  return {.data = data,
          .validation = {options.validation, chosen.validation_fraction, options.seed, options.scores_validation},
          .network = {chosen.layers, plan_dtype(options), loss, chosen.c,
                      data.rules < 2 ? std::nullopt : options.penalty_rows},
          .solver = plan_solver(options, chosen, profile.is_multilabel),
          .stopping = plan_stopping(options, chosen, data),
          .ensemble = plan_ensemble(options, chosen),
          .checkpoint = {checkpoint_path(options), options.resume, fingerprint(options, chosen)},
          .compute = plan_compute(options),
          .pack = pack.value_or(PackPlan()),
          .image_recipe = recipe.value_or(ImageRecipe())};
}

}  // namespace tandem
