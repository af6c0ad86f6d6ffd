#include "model/train/driver.h"

#include "distributed/collectives.h"
#include "model/model.h"
#include "model/train/diagnosis.h"
#include "model/train/distributed_objective.h"
#include "model/train/planner.h"
#include "model/train/restarts.h"
#include "tandem/core/profile.h"

namespace tandem {
namespace {

// The share of the targets' variance that a quick, small network leaves unexplained in a sample of the rows.
double probe_noise(const Dataset& data, const ProgressCallback& progress) {
  const auto [features, targets] = data.sample(1250);
  TrainOptions probe{.task = Task::regress,
                     .scale = Scale::standard,
                     .hidden = {16},
                     .solver = "lbfgs",
                     .iterations = 150,
                     .validation_fraction = 0.2,
                     .patience = 20,
                     .compute = {.device = "cpu"}};
  if (progress) probe.progress = [&](const Progress& now) { return progress({"probing", now.done, now.total}); };
  const Summary summary = train_network(Features(features), targets, probe).summary;
  if (summary.stop_reason == StopReason::interrupted) throw Interrupted("interrupted");
  const double noise = std::min(1.0, summary.validation_loss.value_or(1) / static_cast<double>(targets.cols()));
  // The ranks' processors may round differently, and all ranks must make the same plan.
  return broadcast(data.global.cluster(), noise);
}

Solution solve(const TrainingProblem& problem) {
  const TrainingPlan& plan = problem.plan;
  const bool has_several_devices = problem.network.device().members().size() > 1;
  if (plan.compute.cluster.size() > 1 || (has_several_devices && !plan.ensemble.can_run_in_parallel)) {
    return solve_distributed(problem);
  }
  if (has_several_devices) return solve_in_parallel(problem);
  return solve_in_turn(problem, LoadedProblem(problem, problem.network, plan.data.progress).objectives());
}

Training result_of(const TrainingProblem& problem, Solution solution) {
  const auto& [plan, preprocessor, network, training, validation, report] = problem;
  std::vector<Network> members;
  for (Index i = 0; i < solution.weights.rows(); ++i) {
    members.emplace_back(network.to(network.device(), network.dtype())).parameters().copy_from(solution.weights.row(i));
  }
  const Index validation_rows = validation ? validation->data.total_rows() : 0;
  const bool counts_errors = validation && validation->loss.counts_errors;
  if (counts_errors) divide_losses(solution.summary, 1, static_cast<double>(validation_rows));
  solution.memory.insert(report.memory.begin(), report.memory.end());
  return {
      .model = Model({preprocessor, training.loss.loss, Ensemble(std::move(members)), plan.ensemble.reports_spread}),
      .solver = plan.solver.name,
      .rows = training.data.total_rows(),
      .validation_rows = validation_rows,
      .summary = solution.summary,
      .validates_by_accuracy = counts_errors,
      .l2 = solution.summary.l2.value_or(training.loss.l2),
      .dropped_rows = report.dropped_rows,
      .filled_cells = report.filled_cells,
      .memory = std::move(solution.memory)};
}

}  // namespace

TrainingProblem set_up_training(const Features& features, const Table& targets, const TrainOptions& options) {
  const DataPlan data_plan = plan_data(options);
  const PreparedData data = prepare({features, targets, GlobalStatistics(options.compute.cluster)}, data_plan);
  const DataProfile profile{.task = data.preprocessor.task,
                            .input = data.input,
                            .outputs = data.preprocessor.outputs(),
                            .rows = data.encoded.total_rows(),
                            .effective_rows = data.encoded.effective_rows(),
                            .noise = [&] { return probe_noise(data.encoded, options.progress); }};
  return make_problem(data, plan_training(options, data_plan, profile));
}

Training train_network(const Features& features, const Table& targets, const TrainOptions& options) {
  const ProfilePhase phase("train");
  return together(options.compute.cluster, [&] {
    const TrainingProblem problem = set_up_training(features, targets, options);
    Training training = result_of(problem, solve(problem));
    require_not_diverged(training.summary, options);
    return training;
  });
}

}  // namespace tandem
