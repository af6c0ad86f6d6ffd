#include "model/train/restarts.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/arithmetic.h"
#include "core/progress.h"
#include "core/random.h"
#include "core/stopwatch.h"
#include "distributed/workers.h"
#include "model/train/validation_score.h"

namespace tandem {
namespace {

// The runs of the solver in one training. A run trains one network, or several at once by minimising their summed loss.
class Runs {
 public:
  Runs(const TrainingProblem& problem, Index devices)
      : plan_(problem.plan), checkpoint_(plan_.checkpoint), weights_(start_weights(problem)) {
    if (plan_.validation.is_scored && problem.validation) score_.emplace(problem, problem.validation->data);
    if (plan_.ensemble.can_share_runs) per_run_ = ceil_div(weights_.rows(), devices);
    while (weights_.rows() % per_run_ != 0) --per_run_;
    time_share_ = 1 / static_cast<double>(ceil_div(count(), devices));
    for (Index run = 0; run < count(); ++run) states_.push_back(arrays_under(plan_.data.memory, run_prefix(run)));
  }

  Index count() const { return weights_.rows() / per_run_; }
  Matrix weights_of(Index run) const { return weights_.reshape(count(), per_run_ * weights_.cols()).row(run); }

  // Minimises `weights`, which are the run's or a copy. Every loss that is reported is a mean over the run's networks.
  Summary solve(Index run, const Objectives& objectives, const Matrix& weights, const ProgressCallback& progress) {
    const auto networks = static_cast<double>(per_run_);
    Stopping stopping = plan_.stopping;
    stopping.carried = &states_[run];
    if (stopping.target_loss) *stopping.target_loss *= networks;
    stopping.tolerance *= networks;
    if (stopping.max_seconds) *stopping.max_seconds *= time_share_;
    if (progress) {
      stopping.progress = [&](Progress now) {
        now.loss = now.loss.value_or(0) / networks;
        return progress(now);
      };
    }
    std::map<Index, double> scores;
    if (stopping.callback || score_) {
      stopping.callback = [&](Index done, Iteration iteration) {
        divide_losses(iteration, networks, networks);
        if (score_) iteration.details.emplace_back("validation_score", scores[done] = (*score_)(weights));
        return !plan_.stopping.callback || plan_.stopping.callback(done, iteration);
      };
    }
    checkpoint_.attach(
        run, plan_.solver.name, [&] { return value_of(objectives.training, weights); }, weights, stopping);
    Summary summary = plan_.solver.run(objectives, weights, stopping);
    divide_losses(summary, networks, networks);
    for (const auto& [done, score] : scores) summary.history[done - 1].details.emplace_back("validation_score", score);
    return summary;
  }

  // `summaries` are those of the first runs, or of all.
  Solution keep_best(const std::vector<Summary>& summaries, const Objectives& objectives, double seconds) const {
    const std::vector<Index> best = best_networks(summaries, objectives);
    const Index kept = std::ssize(best);
    Solution solution{Matrix(kept, weights_.cols(), weights_.dtype()), summaries[best[0] / per_run_]};
    for (Index i = 0; i < kept; ++i) solution.weights.copy_from(weights_.row(best[i]), {.at = i});
    // The state of a shared run fits only the same networks in the same order.
    if (per_run_ == 1 || kept == weights_.rows()) solution.memory = memory_of(best);

    Summary& summary = solution.summary;
    summary.seconds = seconds;
    for (const Index network : best) {
      const Summary& own = summaries[network / per_run_];
      if (own.verdict > summary.verdict)
        std::tie(summary.verdict, summary.complaint) = std::tie(own.verdict, own.complaint);
    }
    const bool has_more = std::ssize(summaries) < count();
    const auto cancelled = std::ranges::find_if(summaries, was_cancelled);
    if (cancelled != summaries.end() && (has_more || cancelled->stop_reason == StopReason::interrupted)) {
      std::tie(summary.stop_reason, summary.message) = std::tie(cancelled->stop_reason, cancelled->message);
    } else if (has_more) {
      summary.stop_reason = StopReason::interrupted;
      summary.message = "interrupted between networks";
    }
    if (per_run_ > 1 && per_run_ != kept) {  // The run's losses are means over other networks than those kept.
      const auto mean_loss = [&](Objective& objective) {
        double total = 0;
        for (const Index network : best) total += value_of(objective, weights_.row(network).clone());
        return total / static_cast<double>(kept);
      };
      summary.final_loss = mean_loss(objectives.training);
      if (objectives.validation != nullptr) summary.validation_loss = mean_loss(*objectives.validation);
    }
    return solution;
  }

 private:
  // The networks to keep. If some must go, they are ranked by validation loss, or else by training loss.
  std::vector<Index> best_networks(const std::vector<Summary>& summaries, const Objectives& objectives) const {
    std::vector<Index> order(std::ssize(summaries) * per_run_);
    std::iota(order.begin(), order.end(), 0);
    if (std::ssize(order) <= plan_.ensemble.kept) return order;
    Objective& criterion = objectives.validation != nullptr ? *objectives.validation : objectives.training;
    std::vector<double> losses(order.size());
    for (const Index i : order) losses[i] = value_of(criterion, weights_.row(i));
    std::ranges::stable_sort(
        order, {}, [&](Index i) { return std::pair(summaries[i / per_run_].verdict == Verdict::diverged, losses[i]); });
    order.resize(plan_.ensemble.kept);
    return order;
  }

  TrainingMemory memory_of(const std::vector<Index>& networks) const {
    TrainingMemory memory;
    for (Index run = 0; run < std::ssize(networks) / per_run_; ++run) {
      for (const auto& [name, array] : states_[networks[run * per_run_] / per_run_])
        memory[run_prefix(run) + name] = array;
    }
    return memory;
  }

  const TrainingPlan& plan_;
  Checkpoint checkpoint_;
  Matrix weights_;         // A row for each network.
  Index per_run_ = 1;      // The networks in each run.
  double time_share_ = 1;  // The part of the time limit that each run gets.
  std::vector<SolverState> states_;
  std::optional<ValidationScore> score_;
};

}  // namespace

bool was_cancelled(const Summary& summary) {
  return summary.stop_reason == StopReason::interrupted || summary.stop_reason == StopReason::callback;
}

ProgressCallback progress_of_run(const ProgressCallback& progress, Index run, Index runs) {
  if (!progress) return {};
  return [&progress, run, runs](const Progress& now) {
    const Index each = std::min(now.total, std::numeric_limits<Index>::max() / runs);
    return progress({now.phase, run * each + std::min(now.done, each), runs * each, now.loss});
  };
}

Matrix start_weights(const TrainingProblem& problem) {
  const EnsemblePlan& ensemble = problem.plan.ensemble;
  const Network& network = problem.network;
  const Matrix weights = network.parameters().create(ensemble.trained);
  Random seeds(ensemble.seed);
  for (Index i = 0; i < weights.rows(); ++i) {
    if (ensemble.start.empty()) network.initialize(i == 0 ? ensemble.seed : seeds.bits(), ensemble.initializer);
    const Network& source = ensemble.start.empty() ? network : ensemble.start[i];
    weights.copy_from(source.parameters().to(weights.dtype()), {.at = i});
    if (weights.cols() > 1 << 20) notify_progress(problem.plan.stopping.progress, "starting", i + 1, weights.rows());
  }
  return weights;
}

Solution solve_in_turn(const TrainingProblem& problem, const Objectives& objectives) {
  Runs runs(problem, 1);
  std::vector<Summary> summaries;
  double seconds = 0;
  for (Index run = 0; run < runs.count() && (run == 0 || !was_cancelled(summaries.back())); ++run) {
    summaries.push_back(runs.solve(run, objectives, runs.weights_of(run),
                                   progress_of_run(problem.plan.stopping.progress, run, runs.count())));
    seconds += summaries.back().seconds;
  }
  return runs.keep_best(summaries, objectives, seconds);
}

Solution solve_in_parallel(const TrainingProblem& problem) {
  const Network& network = problem.network;
  const std::vector<Device> devices = network.device().members();
  Runs runs(problem, std::ssize(devices));
  std::vector<std::optional<LoadedProblem>> loaded(devices.size());
  const auto objectives_on = [&](Index device) {
    auto& own = loaded[device];
    return (own ? *own : own.emplace(problem, network.to(devices[device], network.dtype()), nullptr)).objectives();
  };
  std::vector<std::optional<Summary>> ended(runs.count());
  const Stopwatch watch;
  share_jobs(std::ssize(devices), runs.count(), "training", problem.plan.stopping.progress,
             [&](Index device, Index run, const ProgressCallback& progress) {
               const Matrix weights(1, runs.weights_of(run).cols(), network.dtype(), devices[device]);
               weights.copy_from(runs.weights_of(run));
               ended[run] = runs.solve(run, objectives_on(device), weights, progress);
               runs.weights_of(run).copy_from(weights);
             });
  const double seconds = watch.seconds();
  std::vector<Summary> summaries;
  for (const std::optional<Summary>& summary : ended) {
    if (!summary) break;
    summaries.push_back(*summary);
  }
  return runs.keep_best(summaries, objectives_on(0), seconds);
}

}  // namespace tandem
