#include "model/train/auto_policy.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/random.h"
#include "distributed/collectives.h"
#include "model/train/checkpoint.h"
#include "model/train/diagnosis.h"
#include "nn/layers/description.h"
#include "tandem/core/profile.h"

namespace tandem {
namespace {

constexpr Index fewest_to_hold_out = 200;

bool chooses_layers(const TrainOptions& options) {
  return options.hidden.empty() && options.net.empty() && !options.start;
}
bool chooses_penalty(const TrainOptions& options) { return options.l2 == 0 && !options.c; }

// The same on every rank.
Examples probe_sample(const Dataset& examples, const Cluster& cluster) {
  const std::vector<Index> starts = starts_of(cluster, examples.features.rows());
  const Index rows = starts.back();
  std::vector<Index> own;
  Random random(0);
  for (Index i = 0, count = std::min<Index>(rows, 1250); i < count; ++i) {
    const Index first = i * rows / count;
    const Index row = first + random.below((i + 1) * rows / count - first) - starts[cluster.rank()];
    if (row >= 0 && row < examples.features.rows()) own.push_back(row);
  }
  const Dataset cases = examples.select_rows(own);
  const auto gathered = [&](const Table& table) {
    return cluster.size() == 1 ? table : Table(gather_all_rows(cluster, read_all(table).to(Dtype::float64)));
  };
  return {gathered(cases.features.table()), gathered(cases.targets)};
}

// The share of the targets' variance that a quick, small network leaves unexplained in a sample of the rows.
double probe_noise(const Dataset& examples, const TrainOptions& asked) {
  const Cluster& cluster = asked.compute.cluster;
  const Examples sample = probe_sample(examples, cluster);
  TrainOptions options{.task = Task::regress,
                       .scale = Scale::standard,
                       .hidden = {16},
                       .solver = "lbfgs",
                       .iterations = 150,
                       .validation_fraction = 0.2,
                       .patience = 20,
                       .compute = {.device = "cpu"}};
  if (asked.progress)
    options.progress = [&](const Progress& now) { return asked.progress({"probing", now.done, now.total}); };
  const Summary summary = train_without_warning(sample, options).summary;
  if (summary.stop_reason == StopReason::interrupted) throw Interrupted("interrupted");
  // Processors may round differently.
  return value_of_first(
      cluster, std::min(1.0, summary.validation_loss.value_or(1) / static_cast<double>(sample.targets.cols())));
}

class AutoPolicy {
 public:
  AutoPolicy(TrainOptions& options, const Dataset& examples, const Preprocessor& preprocessor)
      : options_(options),
        examples_(examples),
        preprocessor_(preprocessor),
        rows_(options.compute.cluster.sum(examples.features.rows())),
        counted_rows_(counted_rows(examples, options.compute.cluster)) {}

  void choose() {
    if (options_.learning_rate || options_.batch_size || options_.anneal) {
      fail<OptionError>("a learning rate, a batch size and annealing are for solvers such as sgd and adam, not auto");
    }
    if (options_.momentum) fail<OptionError>("momentum is for the solvers sgd and backprop, not auto");
    if (options_.decay) fail<OptionError>("decay is for the solver sgd, not auto");
    if (options_.newton != NewtonOptions()) {
      fail<OptionError>("the options of Newton-CG are for the solver newton, not auto");
    }
    options_.solver = options_.bayesian ? "lm" : "lbfgs";
    if (options_.bayesian || options_.target_loss) return;
    if (preprocessor_.task == Task::classify) return choose_for_noise(4);

    const Index residuals = rows_ * preprocessor_.outputs();
    if (residuals <= 1000 && parameters(8) <= 500) {
      choose_ensemble();
      return choose_lm(8);
    }
    const double noise = rows_ < fewest_to_hold_out ? 0.5 : probe_noise(examples_, options_);
    if (noise > 0.05) return choose_for_noise(16 * noise);
    // Precise numbers repay a solver that converges.
    if (static_cast<double>(residuals) * std::pow(parameters(16), 2) <= 2e9 && parameters(16) <= 1000) choose_lm(16);
  }

 private:
  // With two layers of that width, unless the layers were given.
  std::vector<DenseLayer> layers(Index width) const {
    TrainOptions sized = options_;
    if (chooses_layers(sized)) sized.hidden = {width, width};
    return parse_layers(network_text(sized, preprocessor_.outputs()), {1, 1, preprocessor_.inputs()}).dense;
  }
  Index parameters(Index width) const { return layers(width).back().end_parameter(); }

  void choose_ensemble() {
    if (chooses_layers(options_) && !options_.ensemble && options_.restarts == 1) options_.ensemble = 3;
  }

  void choose_lm(Index width) {
    options_.solver = "lm";
    if (chooses_layers(options_)) options_.hidden = {width, width};
    if (!chooses_penalty(options_)) return;
    // A handful of rows cannot tell noise from signal, and is taken at its word.
    options_.bayesian = counted_rows_ >= 10;
    if (!options_.bayesian) options_.l2 = 1e-5;
  }

  void choose_for_noise(double prior) {
    choose_ensemble();
    if (chooses_layers(options_)) options_.hidden.assign(2, rows_ < 100'000 ? 64 : 128);
    if (!options_.hidden.empty() && !options_.activation) options_.activation = Activation::relu;
    // On few rows, the whole prior would leave nothing of the fit.
    if (chooses_penalty(options_)) options_.l2 = prior / std::max(counted_rows_, 1000.0);
    if (!options_.validation && !options_.validation_fraction && !options_.patience) options_.validation_fraction = 0;
    if (rows_ > 1000) return choose_adam();
    options_.iterations = options_.iterations.value_or(100);
  }

  void choose_adam() {
    options_.solver = "adam";
    options_.anneal = true;
    // A step moves every weight by about the rate, so it moves a unit further the more inputs that has.
    const Index widest = std::max<Index>(64, std::ranges::max(layers(0), {}, &DenseLayer::inputs).inputs);
    options_.learning_rate = 0.08 / std::sqrt(static_cast<double>(widest));
    const Index batch = std::clamp<Index>(static_cast<Index>(std::bit_floor<std::size_t>(rows_ / 200)), 256, 8192);
    options_.batch_size = batch;
    if (!options_.iterations) options_.iterations = std::max<Index>(40, 500 / ceil_div(rows_, batch));
  }

  TrainOptions& options_;
  const Dataset& examples_;
  const Preprocessor& preprocessor_;
  Index rows_;
  double counted_rows_;
};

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

TrainOptions with_defaults_of_kind(TrainOptions options) {
  if (takes_images(options)) {
    options.task = options.task.value_or(Task::classify);
    if (chooses_penalty(options) && !options.bayesian) options.c = 0.01;
  }
  if (options.is_partial) {
    if (options.solver == "auto") options.solver = options.bayesian ? "lm" : "adam";
    options.iterations = options.iterations.value_or(1);
    options.validation_fraction = 0;
  }
  return options;
}

TrainOptions with_defaults(TrainOptions options, const Dataset& examples, const Preprocessor& preprocessor) {
  const ProfilePhase phase("choose_defaults");
  const bool has_an_end = options.iterations || options.target_loss;
  if (options.solver == "lm" && !options.compute.dtype && !options.compute.tf32) options.compute.dtype = Dtype::float64;
  if (options.solver == "auto") AutoPolicy(options, examples, preprocessor).choose();
  // An annealed run goes on to its end, unless rows that stop it were asked for.
  if (options.anneal && !options.patience && (options.validation || options.validation_fraction > 0) &&
      !resumes_under_first_rules(options)) {
    options.patience = 10;
  }
  if (chooses_layers(options)) options.hidden.assign(2, options.solver == "lm" ? 8 : 64);

  // Without a penalty of our choosing, held-out rows have to keep the fit from the noise.
  const bool holds_out = !has_an_end && (!options.bayesian || options.patience) &&
                         options.compute.cluster.sum(examples.features.rows()) >= fewest_to_hold_out;
  if (!options.validation && !options.validation_fraction) options.validation_fraction = holds_out ? 0.1 : 0;
  return options;
}

}  // namespace tandem
