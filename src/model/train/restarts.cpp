// Restarts and ensembles: several networks from different start weights.

#include <numeric>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/random.h"
#include "core/report.h"
#include "core/stopwatch.h"
#include "distributed/collectives.h"
#include "distributed/workers.h"
#include "model/train/distributed_objective.h"

namespace tandem {

// For pack(), which finds them by their arguments.
auto fields_of(Iteration& i) { return std::tie(i.loss, i.validation_loss, i.seconds, i.details); }
auto fields_of(Summary& s) {
  return std::tie(s.stop_reason, s.message, s.iterations, s.kept_iteration, s.initial_loss, s.final_loss,
                  s.validation_loss, s.seconds, s.history, s.last, s.curvature_form, s.l2, s.effective_parameters,
                  s.verdict, s.complaint);
}

namespace {

bool was_cut_short(const Summary& summary) {
  return summary.stop_reason == StopReason::interrupted || summary.stop_reason == StopReason::callback;
}

// A row for each network that is kept, on the CPU.
struct Kept {
  Matrix weights;
  Summary summary;
  TrainingMemory memory = {};
};

std::string memory_prefix(Index run) { return fmt::format("run{}/", run); }

// Networks train in runs, each of one or of several together.
class Runs {
 public:
  Runs(const Solver& solver, const Network& network, const TrainOptions& options, Index devices)
      : solver_(solver), options_(options), weights_(start_weights(network, options)) {
    if (solver.keeps_weights_apart() && !takes_images(options)) together_ = ceil_div(weights_.rows(), devices);
    while (weights_.rows() % together_ != 0) --together_;
    carried_.resize(count());
    for (Index run = 0; run < count(); ++run) {
      const std::string prefix = memory_prefix(run);
      for (auto at = options.memory.lower_bound(prefix); at != options.memory.end() && at->first.starts_with(prefix);
           ++at) {
        carried_[run][at->first.substr(prefix.size())] = at->second;
      }
    }
  }

  Kept train_in_turn(const Objectives& objectives, Checkpoint& checkpoint) {
    while (std::ssize(summaries_) < count() && (summaries_.empty() || !was_cut_short(summaries_.back()))) {
      const Index run = std::ssize(summaries_);
      summaries_.push_back(solver_.run(objectives, weights_of(run), together_, 1 / static_cast<double>(count()),
                                       checkpoint, carried_[run]));
      seconds_ += summaries_.back().seconds;
    }
    return keep_best(objectives);
  }

  Kept train_side_by_side(const TrainingProblem& lesson, const Network& network, Checkpoint& checkpoint) {
    const std::vector<Device> devices = network.device().members();
    std::vector<std::optional<LoadedProblem>> loaded(devices.size());
    const auto objectives_on = [&](Index device) {
      auto& own = loaded[device];
      return (own ? *own : own.emplace(lesson, network.to(devices[device], network.dtype()), nullptr)).objectives();
    };
    const double share = 1 / static_cast<double>(ceil_div(count(), std::ssize(devices)));
    std::vector<std::optional<Summary>> ended(count());
    const Stopwatch watch;
    share_jobs(std::ssize(devices), count(), "training", options_.progress,
               [&](Index device, Index run, const ProgressCallback& goes_on) {
                 const Matrix weights(1, weights_of(run).cols(), network.dtype(), devices[device]);
                 weights.copy_from(weights_of(run));
                 ended[run] = solver_.with_progress(goes_on).run(objectives_on(device), weights, together_, share,
                                                                 checkpoint, carried_[run]);
                 weights_of(run).copy_from(weights);
               });
    seconds_ = watch.seconds();
    for (const std::optional<Summary>& summary : ended) {
      if (!summary) break;
      summaries_.push_back(*summary);
    }
    return keep_best(objectives_on(0));
  }

 private:
  Index count() const { return weights_.rows() / together_; }
  Matrix weights_of(Index run) const { return weights_.reshape(count(), together_ * weights_.cols()).row(run); }

  TrainingMemory memory_of(const std::vector<Index>& networks) const {
    TrainingMemory memory;
    for (Index run = 0; run < std::ssize(networks) / together_; ++run) {
      for (const auto& [name, array] : carried_[networks[run * together_] / together_])
        memory[memory_prefix(run) + name] = array;
    }
    return memory;
  }

  Kept keep_best(const Objectives& objectives) const {
    std::vector<Index> order(std::ssize(summaries_) * together_);
    std::iota(order.begin(), order.end(), 0);
    const Index kept = std::min(std::ssize(order), options_.start ? weights_.rows() : options_.ensemble.value_or(1));
    if (kept < std::ssize(order)) {
      Objective& judge = objectives.validation != nullptr ? *objectives.validation : objectives.training;
      std::vector<double> losses(order.size());
      for (const Index i : order) losses[i] = value_of(judge, weights_.row(i));
      std::ranges::stable_sort(order, {}, [&](Index i) {
        return std::pair(summaries_[i / together_].verdict == Verdict::diverged, losses[i]);
      });
    }
    order.resize(kept);
    Kept best{Matrix(kept, weights_.cols(), weights_.dtype()), summaries_[order[0] / together_]};
    for (Index i = 0; i < kept; ++i) best.weights.copy_from(weights_.row(order[i]), {.at = i});

    // The state of a shared run fits only the same networks in the same order.
    if (together_ == 1 || kept == weights_.rows()) best.memory = memory_of(order);

    Summary& summary = best.summary;
    for (const Index i : order) {
      const Summary& own = summaries_[i / together_];
      if (own.verdict > summary.verdict)
        std::tie(summary.verdict, summary.complaint) = std::tie(own.verdict, own.complaint);
    }
    summary.seconds = seconds_;
    const bool has_more = std::ssize(summaries_) < count();
    const auto cut = std::ranges::find_if(summaries_, was_cut_short);
    if (cut != summaries_.end() && (has_more || cut->stop_reason == StopReason::interrupted)) {
      std::tie(summary.stop_reason, summary.message) = std::tie(cut->stop_reason, cut->message);
    } else if (has_more) {
      std::tie(summary.stop_reason, summary.message) =
          std::pair(StopReason::interrupted, "interrupted between networks");
    }
    if (together_ > 1 && together_ != kept) {  // A run's losses are means over other networks than those kept.
      const auto mean_loss = [&](Objective& of) {
        double total = 0;
        for (const Index i : order) total += value_of(of, weights_.row(i).clone());
        return total / static_cast<double>(kept);
      };
      summary.final_loss = mean_loss(objectives.training);
      if (objectives.validation != nullptr) summary.validation_loss = mean_loss(*objectives.validation);
    }
    return best;
  }

  const Solver& solver_;
  const TrainOptions& options_;
  Matrix weights_;
  Index together_ = 1;
  std::vector<Summary> summaries_;
  std::vector<SolverState> carried_;  // For each run.
  double seconds_ = 0;
};

Kept train_on_split_rows(const Solver& solver, const TrainingProblem& lesson, const Network& network,
                         const TrainOptions& options, Checkpoint& checkpoint) {
  const Cluster& cluster = options.compute.cluster;
  Kept kept;
  DistributedObjective(lesson, network, options).work([&](const Objectives& objectives) {
    kept = Runs(solver, network, options, 1).train_in_turn(objectives, checkpoint);
  });
  const Index members = value_of_first(cluster, kept.weights.rows());
  if (!cluster.is_first()) kept.weights = Matrix(members, network.parameters().cols(), network.dtype());
  spread_from_first(cluster, kept.weights);
  return {kept.weights, value_of_first(cluster, kept.summary), kept.memory};
}

Kept train_where_asked(const Solver& solver, const TrainingProblem& lesson, const Network& network,
                       const TrainOptions& options, Checkpoint& checkpoint) {
  const Index devices = std::ssize(network.device().members());
  if (options.compute.cluster.size() > 1 || (devices > 1 && !lesson.has_independent_runs)) {
    return train_on_split_rows(solver, lesson, network, options, checkpoint);
  }
  if (devices > 1) return Runs(solver, network, options, devices).train_side_by_side(lesson, network, checkpoint);
  const LoadedProblem loaded(lesson, network, options.progress);
  return Runs(solver, network, options, 1).train_in_turn(loaded.objectives(), checkpoint);
}

}  // namespace

Matrix start_weights(const Network& network, const TrainOptions& options) {
  const Matrix weights = network.parameters().create(networks_to_train(options));
  Random seeds(options.seed);
  for (Index i = 0; i < weights.rows(); ++i) {
    if (options.start) {
      weights.copy_from(options.start->members()[i].parameters().to(weights.dtype()), {.at = i});
    } else {
      network.initialize(i == 0 ? options.seed : seeds.bits(), options.initializer.value_or(Initializer::normal));
      weights.copy_from(network.parameters(), {.at = i});
    }
    if (weights.cols() > 1 << 20) report(options.progress, "starting", i + 1, weights.rows());
  }
  return weights;
}

Index networks_to_train(const TrainOptions& options) {
  return options.start ? std::ssize(options.start->members())
                       : std::max(options.ensemble.value_or(1), options.restarts);
}

bool asks_for_independent_runs(const TrainOptions& asked) {
  return networks_to_train(asked) > 1 && asked.checkpoint.empty() && asked.resume.empty() && !asked.callback;
}

Summary train_members(const Solver& solver, const TrainingProblem& lesson, const TrainOptions& options,
                      Checkpoint& checkpoint, ModelState& model, TrainingMemory& memory) {
  const Network network = model.network();
  auto [weights, summary, solver_memory] = train_where_asked(solver, lesson, network, options, checkpoint);
  memory.merge(solver_memory);
  std::vector<Network> members;
  for (Index i = 0; i < weights.rows(); ++i) {
    members.emplace_back(network.to(network.device(), network.dtype())).parameters().copy_from(weights.row(i));
  }
  model.estimator = Ensemble(std::move(members));
  return summary;
}

}  // namespace tandem
