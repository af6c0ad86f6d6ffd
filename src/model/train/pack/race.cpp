#include "model/train/pack/race.h"

#include <cmath>

#include "core/fail.h"
#include "core/threads.h"
#include "io/bytes/text.h"
#include "matrix/matrix.h"
#include "nn/pack/schedule.h"
#include "tandem/core/profile.h"

namespace tandem {
namespace {

constexpr double cycle_warm_up = 0.05;

// A round's entry in the history.
struct Round {
  double training_loss, held_out_loss, seconds, candidates;
};

template <class Struct>
Matrix as_numbers(const std::vector<Struct>& structs) {
  Matrix numbers(std::ssize(structs), sizeof(Struct) / sizeof(double), Dtype::float64);
  std::ranges::copy(std::as_bytes(std::span(structs)), host_bytes(numbers));
  return numbers;
}

template <class Struct>
std::vector<Struct> from_numbers(const Matrix& numbers) {
  std::vector<Struct> structs(numbers.bytes() / sizeof(Struct));
  std::copy_n(host_bytes(numbers), structs.size() * sizeof(Struct), std::as_writable_bytes(std::span(structs)).data());
  return structs;
}

class Race {
 public:
  Race(const TrainingProblem& problem, Stopping stopping, SharedPack& pack, const HeldOutLoss* loss,
       Yardsticks yardsticks, const RivalLoss& rival_loss, double step_operations, const Stopwatch& watch)
      : plan_(problem.plan.pack),
        stopping_(std::move(stopping)),
        cluster_(problem.training.data.cluster),
        pack_(pack),
        loss_(loss),
        yardsticks_(yardsticks),
        rival_loss_(rival_loss),
        watch_(watch),
        // The host looks up about twenty times a second, if the device reaches its peak.
        steps_per_poll_(0.05 * problem.network.device().info().peak_rate(problem.network.dtype()) / step_operations),
        standings_(plan_.settings.size(), {.training_loss_at_best = yardsticks.constant}) {
    steps_per_poll_ = broadcast(cluster_, steps_per_poll_);
    if (!plan_.start.empty() && loss_ != nullptr) score(std::vector<double>(standings_.size(), yardsticks.constant));
    if (!problem.plan.checkpoint.path.empty()) open_checkpoint(problem);
  }

  RaceResult run() {
    for (Index first_step = 0, first_round = 0; const Cycle& cycle : plan_.cycles) {
      for (Index round = rounds() - first_round; round < cycle.rounds && !stop_; ++round) {
        if (step_ == first_step) select(cycle);
        if (!stop_) stop_ = reason_to_stop();
        if (!stop_) train(cycle, first_step, first_step + cycle.steps * (round + 1) / cycle.rounds);
        if (!stop_) end_round(cycle.steps * (round + 1) / cycle.rounds - cycle.steps * round / cycle.rounds);
      }
      first_step += cycle.steps;
      first_round += cycle.rounds;
      work_before_ += plan_.network_steps(cycle);
    }
    save();
    // Weights from the middle of a round count too, but a resumed run must not know of them.
    if (was_cut_short() && step_ > 0) score(std::vector<double>(standings_.size(), last_round().training_loss));
    return {standings_, summary(), !stop_ || running().empty()};
  }

 private:
  Index rounds() const { return std::ssize(history_); }
  Round last_round() const {
    return history_.empty() ? Round{yardsticks_.constant, yardsticks_.constant, 0, 0} : history_.back();
  }
  const Standing& leader() const { return *std::ranges::min_element(standings_, {}, &Standing::best); }
  bool was_cut_short() const { return stop_ == StopReason::interrupted || stop_ == StopReason::time_limit; }

  std::vector<Index> running() const {
    std::vector<Index> candidates;
    for (Index i = 0; i < std::ssize(standings_); ++i) {
      if (standings_[i].is_running != 0) candidates.push_back(i);
    }
    return candidates;
  }

  std::optional<StopReason> reason_to_stop() const {
    if (rounds() >= stopping_.max_iterations) return StopReason::iteration_limit;
    const bool is_out_of_patience = rounds() - static_cast<Index>(leader().best_round) >= stopping_.patience;
    return running().empty() || is_out_of_patience ? std::optional(StopReason::no_improvement) : std::nullopt;
  }

  // A candidate goes on if its last cycle paid, and another such gain would make it the best.
  void select(const Cycle& cycle) {
    if (!cycle.least_gain) return;
    const double of_rival = reason_to_stop() ? HUGE_VAL : rival_loss_();
    // A rival that was cut short must leave no mark on a checkpoint.
    if (plan_.surrogate) poll(work_before_);
    if (stop_) return;
    // A log loss near zero can fall by a large share and mean nothing.
    const double floor = loss_->is_log_loss() ? 0.01 : 0;
    const double best = std::min({leader().best, plan_.keeps_linear ? yardsticks_.linear : HUGE_VAL, of_rival}) + floor;
    const bool is_nothing_learned = best > 0.98 * (yardsticks_.constant + floor);
    std::vector<Index> hopeful = running();
    std::erase_if(hopeful, [&](Index i) {
      const Standing& own = standings_[i];
      // A hard function may show no gain for long. Those that are not restrained, and have not memorised it, keep trying.
      const bool keeps_trying = cycle.is_patient && is_nothing_learned && plan_.settings[i].dropout == 0 &&
                                own.training_loss > yardsticks_.constant / 2;
      const double now = own.in_cycle + floor, ratio = now / (own.in_cycle_before + floor);
      return !keeps_trying && !(ratio < 1 - *cycle.least_gain && now * ratio < 1.02 * best);
    });
    std::ranges::stable_sort(hopeful, {}, [&](Index i) { return standings_[i].in_cycle; });
    hopeful.resize(std::min(std::ssize(hopeful), cycle.most_candidates));
    for (Index i = 0; i < std::ssize(standings_); ++i)
      standings_[i].is_running = std::ranges::count(hopeful, i) > 0 ? 1 : 0;
  }

  void train(const Cycle& cycle, Index first_step, Index end) {
    const std::vector<Index> candidates = running();
    const auto networks = static_cast<double>(std::ssize(candidates) * plan_.copies);
    const auto most = static_cast<Index>(std::clamp(steps_per_poll_ / networks, 1.0, 1000.0));
    if (step_ == first_step) {
      for (Standing& standing : standings_) standing.in_cycle_before = std::exchange(standing.in_cycle, HUGE_VAL);
    }
    while (step_ < end && !stop_) {
      std::vector<double> factors(std::min(most, end - step_));
      for (Index step = step_ - first_step; double& factor : factors)
        factor = rate_factor(step++, cycle.steps, cycle_warm_up);
      pack_.train(candidates, step_, factors);
      step_ += std::ssize(factors);
      poll(work_before_ + plan_.network_steps(cycle) / cycle.steps * (step_ - first_step) - 1);
    }
  }

  // The first rank's clock and caller decide for all.
  void poll(Index work) {
    std::optional<StopReason> stop;
    if (watch_.seconds() >= stopping_.max_seconds.value_or(HUGE_VAL)) stop = StopReason::time_limit;
    if (cluster_.is_first() &&
        !stopping_.progress({"training", work, plan_.network_steps(), last_round().training_loss}))
      stop = StopReason::interrupted;
    stop_ = broadcast(cluster_, stop);
    if (broadcast(cluster_, watch_.seconds() - saved_at_ >= stopping_.checkpoint_seconds)) save();
  }

  std::vector<double> calibrated_losses(const std::vector<Index>& candidates) {
    const std::vector<HeldOutputs> outputs = pack_.held_out(candidates, false);
    std::vector<double> losses(candidates.size()), factors(candidates.size());
    parallel_for(std::ssize(candidates), [&](Index at) {
      const HeldOutLoss::Calibration found = loss_->calibrate(outputs[at], standings_[candidates[at]].factor);
      losses[at] = found.loss;
      factors[at] = found.factor;
    });
    // The ranks' processors may round differently.
    for (std::size_t at = 0; const double factor : broadcast(cluster_, factors))
      standings_[candidates[at++]].factor = factor;
    return broadcast(cluster_, losses);
  }

  // Keeps the weights of each candidate that is at its best, and returns the one that is the best now.
  std::pair<Index, double> score(const std::vector<double>& training_losses) {
    const std::vector<Index> candidates = running();
    std::vector<double> losses;
    if (loss_ != nullptr) {
      losses = calibrated_losses(candidates);
    } else {
      for (const Index i : candidates) losses.push_back(std::isnan(training_losses[i]) ? HUGE_VAL : training_losses[i]);
    }
    for (std::size_t at = 0; const Index i : candidates) {
      Standing& standing = standings_[i];
      const double loss = losses[at++];
      standing.training_loss = training_losses[i];
      standing.in_cycle = std::min(standing.in_cycle, loss);
      // Batches' losses are too noisy to choose weights by, so without held-out rows the last weights are the best.
      if (!(loss < (loss_ != nullptr ? standing.best : HUGE_VAL))) continue;
      standing.best = loss;
      standing.best_round = static_cast<double>(rounds() + (step_ > 0 ? 1 : 0));
      standing.training_loss_at_best = training_losses[i];
      pack_.keep(i);
    }
    const auto least = std::ranges::min_element(losses);
    return {candidates[least - losses.begin()], *least};
  }

  void end_round(Index steps) {
    std::vector<double> training_losses = pack_.take_losses();
    for (double& loss : training_losses) loss /= static_cast<double>(steps);
    const auto [candidate, loss] = score(training_losses);
    history_.push_back({training_losses[candidate], loss, watch_.seconds(), static_cast<double>(running().size())});
    history_.back() = broadcast(cluster_, history_.back());
    const bool goes_on =
        !cluster_.is_first() || !stopping_.callback || stopping_.callback(rounds(), iteration(history_.back()));
    if (!broadcast(cluster_, goes_on)) stop_ = StopReason::callback;
  }

  Iteration iteration(const Round& round) const {
    return {round.training_loss,
            loss_ != nullptr ? std::optional(round.held_out_loss) : std::nullopt,
            round.seconds,
            {{"candidates", round.candidates}}};
  }

  SolverState state() const {
    SolverState state = pack_.state();
    state.insert({{"step", Matrix(1, 1, std::vector{step_})},
                  {"standings", as_numbers(standings_)},
                  {"losses", as_numbers(history_)}});
    return state;
  }

  void save() {
    saved_at_ = watch_.seconds();
    if (!has_checkpoint_) return;
    const SolverState all = state();
    if (cluster_.is_first()) stopping_.checkpoint(all);
  }

  void open_checkpoint(const TrainingProblem& problem) {
    has_checkpoint_ = true;
    SolverState resumed = state();
    if (cluster_.is_first()) {
      const Matrix like(0, 0, problem.network.dtype(), problem.network.device());
      checkpoint_.emplace(problem.plan.checkpoint)
          .attach(
              0, fmt::format("{} l2 {}", plan_.name, problem.training.loss.l2), [&] { return yardsticks_.linear; },
              like, stopping_);
    }
    if (!broadcast(cluster_, stopping_.resume != nullptr)) return;
    for (auto& [name, array] : resumed) {
      if (cluster_.is_first()) {
        const auto saved = stopping_.resume->find(name);
        const bool fits = saved != stopping_.resume->end() && saved->second.dtype() == array.dtype() &&
                          saved->second.cols() == array.cols() &&
                          (saved->second.rows() == array.rows() || name == "losses");
        if (!fits)
          fail<DataError>("{} is of a training with other data or layers", problem.plan.checkpoint.resume.string());
        array = saved->second.clone();
      }
      if (const Index rows = broadcast(cluster_, array.rows()); !cluster_.is_first()) array = array.create(rows);
      broadcast_in_place(cluster_, array);
    }
    pack_.restore(resumed);
    step_ = resumed["step"].at<Index>(0, 0);
    standings_ = from_numbers<Standing>(resumed["standings"]);
    history_ = from_numbers<Round>(resumed["losses"]);
  }

  Summary summary() const {
    Summary summary{.stop_reason = stop_.value_or(StopReason::iteration_limit),
                    .iterations = rounds(),
                    .initial_loss = yardsticks_.constant,
                    .last = iteration(last_round())};
    for (const Round& round : history_) summary.history.push_back(iteration(round));
    const std::string done = counted(rounds(), "round");
    summary.message = !stop_ ? fmt::format("spent its effort in {}", done)
                      : stop_ == StopReason::no_improvement
                          ? fmt::format("the held-out loss stopped falling within {}", done)
                      : stop_ == StopReason::iteration_limit ? fmt::format("reached the limit of {}", done)
                      : stop_ == StopReason::time_limit      ? fmt::format("reached the time limit after {}", done)
                      : stop_ == StopReason::callback        ? fmt::format("the callback stopped it after {}", done)
                                                             : fmt::format("interrupted after {}", done);
    const bool met_limit = stop_ == StopReason::iteration_limit || stop_ == StopReason::time_limit;
    if (met_limit && static_cast<Index>(leader().best_round) >= rounds()) {
      summary.verdict = Verdict::unfinished;
      summary.complaint = fmt::format("the training {} while its loss was still falling", summary.message);
    }
    return summary;
  }

  const PackPlan& plan_;
  Stopping stopping_;
  Cluster cluster_;
  SharedPack& pack_;
  const HeldOutLoss* loss_;
  Yardsticks yardsticks_;
  const RivalLoss& rival_loss_;
  const Stopwatch& watch_;
  double steps_per_poll_;  // Of one network.

  std::vector<Standing> standings_;
  std::vector<Round> history_;
  Index step_ = 0;
  Index work_before_ = 0;  // The networks' steps that the earlier cycles might have taken.
  std::optional<StopReason> stop_;

  bool has_checkpoint_ = false;
  std::optional<Checkpoint> checkpoint_;  // On the first rank.
  double saved_at_ = 0;
};

}  // namespace

RaceResult run_race(const TrainingProblem& problem, Stopping stopping, SharedPack& pack, const HeldOutLoss* loss,
                    Yardsticks yardsticks, const RivalLoss& rival_loss, double step_operations,
                    const Stopwatch& watch) {
  const ProfilePhase phase("race");
  return Race(problem, std::move(stopping), pack, loss, yardsticks, rival_loss, step_operations, watch).run();
}

}  // namespace tandem
