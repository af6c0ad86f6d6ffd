// Restarts and ensembles: several networks from different start weights.

#include <numeric>

#include "core/fail.h"
#include "core/random.h"
#include "matrix/access.h"
#include "model/cases.h"

namespace tandem {

Matrix start_weights(const Network& network, const TrainOptions& options) {
  const Matrix weights = network.parameters().create(networks_to_train(options));
  Random seeds(options.seed);
  for (Index i = 0; i < weights.rows(); ++i) {
    if (options.start) {
      weights.copy_from(options.start->members()[i].parameters().to(weights.dtype()), {.at = i});
    } else {
      network.initialize_by(options.initializer.value_or(Initializer::normal), i == 0 ? options.seed : seeds.bits());
      weights.copy_from(network.parameters(), {.at = i});
    }
  }
  return weights;
}

Index networks_to_train(const TrainOptions& options) {
  return options.start ? std::ssize(options.start->members())
                       : std::max(options.ensemble.value_or(1), options.restarts);
}

Summary train_members(const Solver& solver, NetworkObjective& objective, Objective* validation,
                      const TrainOptions& options, Checkpoint& checkpoint, Model::State& model) {
  const Network network = model.network();
  const Matrix weights = start_weights(network, options);
  const Index together = solver.keeps_weights_apart() && !takes_images(options) ? weights.rows() : 1;
  const Matrix runs = weights.reshape(weights.rows() / together, together * weights.cols());
  std::vector<Summary> summaries;
  double seconds = 0;
  while (std::ssize(summaries) < runs.rows()) {
    const Summary& summary =
        summaries.emplace_back(solver.run(objective, validation, runs.row(std::ssize(summaries)), together,
                                          1 / static_cast<double>(runs.rows()), checkpoint));
    seconds += summary.seconds;
    if (summary.stop_reason == StopReason::interrupted || summary.stop_reason == StopReason::callback) break;
  }

  std::vector<Index> order(std::ssize(summaries) * together);
  std::iota(order.begin(), order.end(), 0);
  const Index kept = std::min(std::ssize(order), options.start ? weights.rows() : options.ensemble.value_or(1));
  if (kept < std::ssize(order)) {
    std::vector<double> losses(order.size());
    for (const Index i : order) losses[i] = value_of(validation != nullptr ? *validation : objective, weights.row(i));
    std::ranges::stable_sort(order, {}, [&](Index i) { return losses[i]; });
  }
  std::vector<Network> members;
  for (const Index i : std::span(order).first(kept)) {
    members.emplace_back(network.to(network.device(), network.dtype())).parameters().copy_from(weights.row(i));
  }

  Summary summary = summaries[order[0] / together];
  summary.seconds = seconds;
  if (std::ssize(summaries) < runs.rows() || summaries.back().stop_reason == StopReason::interrupted) {
    summary.stop_reason = summaries.back().stop_reason;
    summary.message = summaries.back().message;
  }
  if (together > kept) {  // The run's losses are means over networks that have been dropped.
    const auto mean_loss = [&](Objective& of) {
      double total = 0;
      for (const Network& member : members) total += value_of(of, member.parameters());
      return total / static_cast<double>(kept);
    };
    summary.final_loss = mean_loss(objective);
    if (validation != nullptr) summary.validation_loss = mean_loss(*validation);
  }
  model.estimator = Ensemble(std::move(members));
  return summary;
}

}  // namespace tandem
