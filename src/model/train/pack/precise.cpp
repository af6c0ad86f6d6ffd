#include "model/train/pack/precise.h"

#include <cmath>

#include "core/random.h"
#include "tandem/core/profile.h"

namespace tandem {
namespace {

struct PreciseFit {
  Network network;
  double training_loss;
};

PreciseFit fit_by_lm(const Network& start, const FoldSplit& split, const FoldedRows& rows, Index iterations,
                     SharedShouldContinue& should_continue) {
  const Network network = start.to(Device(), Dtype::float64);
  NetworkObjective objective(network, coded_inputs(split.training.inputs, rows.preprocessor), split.training.targets,
                             {.row_weights = split.training.weights});
  if (iterations > 0) {
    minimize(objective, network.parameters(), LmOptions{.bayesian = true},
             {.max_iterations = iterations,
              .progress = [&](const Progress&) { return should_continue(); },
              .reports_verdict = false});
  }
  return {network, value_of(objective, network.parameters())};
}

}  // namespace

FoldModel fit_precise(const TrainingProblem& problem, const FoldedRows& rows, const HeldOutLoss& loss,
                      const HeldOutputs& rival, const HeldOutputs& constant, const ShouldContinue& should_continue) {
  const ProfilePhase phase("fit_precise");
  const PackPlan& plan = problem.plan.pack;
  const Index inputs = rows.preprocessor.inputs(), outputs = loss.outputs(), residuals = rows.places() * outputs;
  const bool goes_on = !plan.precise_start.empty();
  const Index width = residuals <= 1000 ? 8 : 16;
  const auto start_of = [&](Index split) {
    if (goes_on) return plan.precise_start[split % std::ssize(plan.precise_start)];
    Network network(hidden_layers_text({width, width}, Activation::tanh, outputs), inputs, Dtype::float64);
    network.initialize(Random(problem.plan.ensemble.seed).bits() + split);
    return network;
  };
  const auto parameters = static_cast<double>(start_of(0).parameters().cols());
  // The products of an iteration, with the factorisation's.
  const bool is_affordable =
      (static_cast<double>(residuals) + parameters) * parameters * parameters <= plan.most_lm_work;
  const double most_unexplained = width == 8 ? 0.25 : 0.02;
  if (!goes_on && !(is_affordable && loss(rival) <= most_unexplained * loss(constant))) return {};

  // The wider networks take longer, so each holds out a fifth of the folds.
  const std::vector<FoldSplit> splits =
      fold_splits(rows, width == 8 ? 1 : ceil_div(std::ssize(rows.folds), 5), is_affordable ? rows.places() : 4096);
  SharedShouldContinue shared(should_continue);
  const auto fit = [&](Index i) { return fit_by_lm(start_of(i), splits[i], rows, is_affordable ? 100 : 0, shared); };

  const PreciseFit first = fit(0);
  FoldModel model{.name = fmt::format("tanh, {} x 2 units, Levenberg-Marquardt", first.network.layers()[0].outputs()),
                  .training_loss = first.training_loss};
  model.add(first.network, splits[0]);
  const HeldOutputs others(rival.begin(), rival.begin() + std::ssize(model.outputs));
  // A few rows may misjudge, and the narrow networks cost little.
  if (!goes_on && !(loss(model.outputs) < (width == 8 ? 4 : 1) * loss(others))) return {};

  std::vector<PreciseFit> fits(splits.size(), first);
  parallel_for(std::ssize(splits) - 1, [&](Index i) { fits[i + 1] = fit(i + 1); });
  for (std::size_t i = 1; i < splits.size(); ++i) model.add(fits[i].network, splits[i]);
  return std::isfinite(loss(model.outputs)) ? model : FoldModel();
}

}  // namespace tandem
