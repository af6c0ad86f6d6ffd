#include "model/train/pack/train_pack.h"

#include <cmath>
#include <numeric>

#include "model/model.h"
#include "model/train/calibrate.h"
#include "model/train/pack/balance.h"
#include "model/train/pack/between_levels.h"
#include "model/train/pack/blend.h"
#include "model/train/pack/blend_bars.h"
#include "model/train/pack/challenger.h"
#include "model/train/pack/held_predictions.h"
#include "model/train/pack/linear.h"
#include "model/train/pack/members.h"
#include "model/train/pack/precise.h"
#include "model/train/pack/race.h"
#include "model/train/pack/tails.h"
#include "model/train/pack/verdict.h"
#include "nn/objective.h"
#include "nn/pack/networks.h"
#include "optim/run.h"
#include "tandem/core/internal/warning.h"
#include "tandem/core/profile.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// A candidate at the end of its training.
struct Finalist {
  std::string name;
  std::vector<Network> networks;
  std::optional<Setting> setting;  // Of the pack's.
  HeldOutputs outputs;             // After calibration.
  double training_loss = 0;
  Index round = 0;    // At which its weights were the best.
  double factor = 1;  // Calibrates the networks' outputs.
  double share = 0;
};

class PackTrainer {
 public:
  explicit PackTrainer(const TrainingProblem& problem)
      : problem_(problem),
        plan_(problem.plan.pack),
        cluster_(problem.training.data.cluster),
        stopping_(problem.plan.stopping),
        rows_(problem) {
    // A caller that has cancelled one stage has cancelled them all.
    stopping_.progress = [this](const Progress& now) {
      const ProgressCallback& progress = problem_.plan.stopping.progress;
      is_cancelled_ = is_cancelled_ || (progress && !progress(now));
      work_ = now.done;
      return !is_cancelled_;
    };
  }

  Training train() {
    if (!rows_.folds.empty()) fit_simple_models();
    const HostRows sample =
        rows_.on_host(rows_.outside(0, 0, std::clamp<Index>((1 << 20) / rows_.inputs.cols(), 64, 4096)));
    const std::vector<double> biases = constant_outputs(sample, rows_.loss);
    const Yardsticks yardsticks = broadcast(
        cluster_, loss_ ? Yardsticks{(*loss_)(constant_), (*loss_)(linear_.outputs)} : measure_sample(sample, biases));
    const PackMembers members(problem_, rows_, sample);
    SharedPack pack(problem_, rows_, members.layout, members.all, members.start_weights(biases));
    const double step_operations = 6 * members.layout.row_work(true) * static_cast<double>(plan_.batch_rows);
    if (loss_) challenger_.emplace(problem_, rows_, *loss_, [this] { return should_continue(work_); });
    const RivalLoss rival_loss = [this] { return loss_of_early_challenge(); };
    RaceResult race = run_race(problem_, stopping_, pack, loss_.get(), yardsticks, rival_loss, step_operations, watch_);
    work_ = plan_.network_steps() - 1;

    std::vector<Finalist> finalists = finalists_of(members, pack, race);
    if (loss_ && plan_.keeps_linear) finalists.push_back(finalist_of(linear_));
    if (finalists.empty()) fail<DivergenceError>("the loss of every network stopped being finite; scale the data");
    if (challenger_ && (plan_.most_lm_work > 0 || !plan_.precise_start.empty()))
      add_last_fits(race, *challenger_, finalists);
    if (cluster_.is_first() && race.has_run_its_course) should_continue(plan_.network_steps());
    Training training = result_of(std::move(finalists), std::move(race.summary));
    if (challenger_ && problem_.training.data.gradients && !broadcast(cluster_, is_cancelled_) && cluster_.is_first())
      challenger_->warn_of_gradients(training.model);
    return training;
  }

 private:
  bool should_continue(Index work) const {
    return stopping_.progress({"training", work, plan_.network_steps()}) &&
           watch_.seconds() < stopping_.max_seconds.value_or(HUGE_VAL);
  }

  Yardsticks measure_sample(const HostRows& sample, const std::vector<double>& biases) const {
    const double constant = HeldOutLoss(rows_.loss, sample)(repeated(biases, sample.targets.rows()));
    // A checkpoint knows its data by the second figure, so that takes the inputs in.
    return {constant, constant + row_sums(column_sums(sample.inputs)).at(0, 0)};
  }

  HeldOutLoss scored_loss() const {
    return {rows_.loss, rows_.targets_on_host(rows_.scored_in(0, std::ssize(rows_.folds)))};
  }

  // The linear model also settles the scaling, since the networks cannot try two.
  void fit_simple_models() {
    loss_ = std::make_unique<HeldOutLoss>(scored_loss());
    const HeldOutLoss& loss = *loss_;
    constant_ = held_out_constant(rows_);
    // A checkpoint needs the same linear model each time, so a training that keeps one does not cut it short.
    const ShouldContinue goes_on = [&] { return should_continue(0) || !problem_.plan.checkpoint.path.empty(); };
    const auto fit_on = [&](const FoldedRows& rows) {
      return fitted_on_first_rank(cluster_, rows.preprocessor.inputs(),
                                  [&] { return fit_linear(rows, loss, goes_on); });
    };
    std::optional<FoldedRows> whole = with_whole_tails(problem_, rows_);
    linear_ = fit_on(rows_);
    best_linear_ = linear_.outputs;
    if (!whole) return;
    const FoldModel on_whole = fit_on(*whole);
    const double ratio = broadcast(cluster_, loss(on_whole.outputs) / loss(linear_.outputs));
    if (ratio < 1) best_linear_ = on_whole.outputs;
    if (!(ratio < 0.95)) return;
    const Device device = rows_.inputs.device();
    std::tie(rows_, linear_) = std::pair(*std::move(whole), on_whole);
    rows_.inputs = rows_.inputs.to(device);
  }

  // A factor on the outputs cannot be folded into the weights before an activation.
  HeldOutLoss::Calibration calibrate(HeldOutputs& outputs) const {
    const bool ends_linear = problem_.network.layers().back().activation() == Activation::linear;
    const auto found =
        broadcast(cluster_, ends_linear ? loss_->calibrate(outputs) : HeldOutLoss::Calibration{1, (*loss_)(outputs)});
    for (double& output : outputs) output *= found.factor;
    return found;
  }

  static Finalist finalist_of(const FoldModel& model) {
    return {model.name, model.networks, {}, model.outputs, model.training_loss};
  }

  // The pack's candidates, without those whose loss was never finite.
  std::vector<Finalist> finalists_of(const PackMembers& members, SharedPack& pack, const RaceResult& race) const {
    const Matrix kept = pack.kept_weights();
    std::vector<Finalist> finalists;
    for (Index i = 0; i < std::ssize(race.standings); ++i) {
      const Standing& standing = race.standings[i];
      if (std::isinf(standing.best) && race.summary.iterations > 0) continue;
      Finalist& finalist =
          finalists.emplace_back(Finalist{members.name_of(i),
                                          {},
                                          members.settings[i],
                                          loss_ ? pack.held_out({&i, 1}, true)[0] : HeldOutputs(),
                                          standing.training_loss_at_best,
                                          std::min(race.summary.iterations, static_cast<Index>(standing.best_round))});
      if (loss_) finalist.factor = calibrate(finalist.outputs).factor;
      for (Index member = i * plan_.copies; member < (i + 1) * plan_.copies; ++member)
        finalist.networks.push_back(network_of(kept.row(member), members.layout, members.all[member]));
    }
    return finalists;
  }

  // The later cycles can gain much, so only a surrogate that is far ahead ends the race.
  double loss_of_early_challenge() {
    if (!challenger_) return HUGE_VAL;
    challenger_->enter_if_promising();
    const Challenge* const challenge = challenger_->challenge();
    return challenge != nullptr ? broadcast(cluster_, 10 * (*loss_)(challenge->outputs)) : HUGE_VAL;
  }

  // Tries small networks by Levenberg-Marquardt, and a surrogate.
  void add_last_fits(RaceResult& race, Challenger& challenger, std::vector<Finalist>& finalists) const {
    const bool has_time = race.has_run_its_course;
    const auto best_outputs = [&] {
      return std::ranges::min_element(finalists, {}, [&](const Finalist& own) { return (*loss_)(own.outputs); })
          ->outputs;
    };
    // Networks that the start has must not be lost, so they take part even if a limit has ended the race.
    const bool is_open = has_time && plan_.most_lm_work > 0 && !(challenger.loss_ratio(best_outputs()) < 1e-3);
    if (is_open || !plan_.precise_start.empty()) {
      const FoldModel precise = fitted_on_first_rank(cluster_, rows_.preprocessor.inputs(), [&] {
        return fit_precise(problem_, rows_, *loss_, best_outputs(), constant_, [&] { return should_continue(work_); });
      });
      if (!precise.networks.empty()) finalists.push_back(finalist_of(precise));
    }
    // Nothing else can use the gradients, so a limit on the rounds does not rule a surrogate out for them.
    if (has_time || problem_.training.data.gradients) challenger.enter_against(best_outputs());
    if (has_time && broadcast(cluster_, is_cancelled_)) {
      race.summary.stop_reason = StopReason::interrupted;
      race.summary.message = "interrupted in its last fits";
    }
  }

  // Sets the finalists' shares and factors, and returns the blend's outputs.
  HeldOutputs blend(std::vector<Finalist>& finalists, Summary& summary) const {
    std::vector<HeldOutputs> outputs(finalists.size());
    std::ranges::transform(finalists, outputs.begin(), &Finalist::outputs);
    const Index linear = std::ranges::find(finalists, linear_.name, &Finalist::name) - finalists.begin();
    Blend blend = blend_candidates(outputs, *loss_, plan_.keeps_one_candidate ? 1 : 8,
                                   plan_.keeps_linear ? std::optional(linear) : std::nullopt);
    // A training that a limit has cut short may go on later, which it can only do from networks that it kept.
    const auto is_of_pack = [](const Finalist& finalist) { return finalist.setting.has_value(); };
    const Index of_pack = std::ranges::count_if(finalists, is_of_pack);
    if (summary.verdict == Verdict::unfinished && of_pack > 0 &&
        std::count(blend.shares.begin(), blend.shares.begin() + of_pack, 0.0) == of_pack) {
      const auto best = std::ranges::min_element(std::span(outputs).first(of_pack), {}, std::cref(*loss_));
      blend.give(&*best - outputs.data(), *best, least_share);
    }
    const auto [factor, loss] = calibrate(blend.outputs);
    for (std::size_t i = 0; const double share : broadcast(cluster_, blend.shares)) {
      finalists[i].share = share;
      finalists[i++].factor *= factor;
    }
    summary.validation_loss = loss;
    return blend.outputs;
  }

  // Without held-out rows there is nothing to weigh by. A start keeps its shares, and its networks that are not the pack's.
  void keep_shares(std::vector<Finalist>& finalists) const {
    if (finalists.size() < plan_.settings.size()) fail<DivergenceError>("the loss of a network stopped being finite");
    for (std::size_t i = 0; i < finalists.size(); ++i)
      finalists[i].share = plan_.start.empty() ? 1 : plan_.start_shares[i];
    for (const auto& [network, share] : plan_.start_others)
      finalists.push_back({.networks = {network}, .share = share});
  }

  ModelState model_of(const std::vector<Finalist>& finalists) const {
    ModelState model{.preprocessor = rows_.preprocessor,
                     .loss = rows_.loss.kind,
                     .reports_spread = problem_.plan.ensemble.reports_spread};
    const Device device = problem_.network.device().members().front();
    Ensemble networks;
    std::vector<double> stored;
    for (Index i = 0; i < std::ssize(finalists); ++i) {
      const Finalist& finalist = finalists[i];
      if (finalist.share == 0) continue;
      for (const Network& network : finalist.networks) {
        networks.push_back(with_outputs_times(network, finalist.factor).to(device, problem_.network.dtype()));
        model.shares.push_back(finalist.share / static_cast<double>(finalist.networks.size()));
        std::ranges::copy(stored_setting(i, finalist.setting), std::back_inserter(stored));
      }
    }
    model.member_settings = Matrix(std::ssize(networks), std::ssize(stored) / std::ssize(networks), stored);
    model.estimator = std::move(networks);
    return model;
  }

  ModelState calibrated_blend(ModelState model, const HeldOutputs& outputs) const {
    if (model.loss == Loss::poisson) balance_totals(model, rows_, problem_.training.total_rows(), cluster_);
    calibrate_model(model, problem_, held_predictions(rows_, outputs));
    correct_error_bars(model, rows_, outputs, cluster_);
    return model;
  }

  ModelState calibrated_surrogate(const Challenge& challenge) const {
    ModelState model = challenge.model;
    calibrate_model(model, problem_, challenge.held);
    const Device device = problem_.network.device().members().front();
    for (Network& network : std::get<Ensemble>(model.estimator))
      network = network.to(device.info().float64 ? device : Device(), Dtype::float64);
    return model;
  }

  // If it has won, all are scored on just the rows that it has outputs for.
  void add_challenge(const Challenge& challenge, bool has_won, std::vector<Finalist>& finalists) {
    if (has_won) {
      rows_.keep_scored(std::ssize(challenge.outputs) / loss_->outputs());
      *loss_ = scored_loss();
      constant_.resize(challenge.outputs.size());
      for (Finalist& finalist : finalists) finalist.share = 0;
    }
    finalists.push_back({.name = challenge.name,
                         .outputs = challenge.outputs,
                         .training_loss = challenge.training_loss,
                         .share = has_won ? 1.0 : 0.0});
  }

  Training result_of(std::vector<Finalist> finalists, Summary summary) {
    const ProfilePhase phase("blend");
    if (!loss_) keep_shares(finalists);
    HeldOutputs outputs = loss_ ? blend(finalists, summary) : HeldOutputs();
    summary.kept_iteration = std::ranges::max_element(finalists, {}, &Finalist::share)->round;
    const ModelState blended = model_of(finalists);
    const bool parts_between_levels = loss_ && add_errors_between_levels(blended, problem_, rows_, *loss_, outputs);
    const Challenge* const challenge = challenger_ ? challenger_->challenge() : nullptr;
    const bool is_surrogate = challenger_ && challenge != nullptr && challenger_->beats(outputs);
    ModelState model = is_surrogate ? calibrated_surrogate(*challenge) : calibrated_blend(blended, outputs);
    if (parts_between_levels && !is_surrogate) {
      warn({Warning::Kind::data,
            "the rows lie on a grid, and the networks disagree between its levels; the held-out score and the error "
            "bars include that gap, and rows between the levels would close it"});
    }
    if (challenge != nullptr) add_challenge(*challenge, is_surrogate, finalists);
    if (is_surrogate) summary.validation_loss = (*loss_)(outputs = challenge->outputs);
    summary.final_loss = std::ranges::max_element(finalists, {}, &Finalist::share)->training_loss;

    const auto score = [&](const HeldOutputs& own) { return held_out_score(own, rows_, *loss_); };
    // A model that is trained further may have seen the rows before, and their score would flatter it.
    const bool has_verdict = loss_ && !problem_.plan.data.start;
    if (has_verdict)
      model.held_out = broadcast(cluster_, HeldOutScore{score(outputs), score(constant_), score(best_linear_)});
    std::vector<Candidate> candidates;
    for (const Finalist& finalist : finalists) {
      if (loss_) candidates.push_back({finalist.name, score(finalist.outputs), finalist.share});
    }
    summary.seconds = broadcast(cluster_, watch_.seconds());
    return {
        .model = Model(std::move(model)),
        .solver = "pack",
        .rows = rows_.places() - (plan_.folds == 1 ? rows_.folds[0].rows : 0),
        .validation_rows = rows_.scored_rows(),
        .summary = std::move(summary),
        .l2 = problem_.training.loss.l2,
        .dropped_rows = problem_.report.dropped_rows,
        .filled_cells = problem_.report.filled_cells,
        .folds = std::ssize(rows_.folds),
        .candidates = std::move(candidates),
        .held_out_rows = has_verdict ? std::optional(held_out_rows(outputs, constant_, rows_, *loss_)) : std::nullopt};
  }

  const Stopwatch watch_;
  const TrainingProblem& problem_;
  const PackPlan& plan_;
  Cluster cluster_;
  Stopping stopping_;
  bool is_cancelled_ = false;
  Index work_ = 0;  // As it was last reported.
  FoldedRows rows_;

  // These are empty if no rows are held out.
  std::unique_ptr<HeldOutLoss> loss_;
  HeldOutputs constant_;
  HeldOutputs best_linear_;  // Under either scaling.
  FoldModel linear_;
  std::optional<Challenger> challenger_;
};

}  // namespace

Training train_pack(const TrainingProblem& problem) {
  require_limits(problem.plan.stopping);
  require_penalty(problem.training.loss.l2);
  require_huber_delta(problem.training.loss.huber_delta);
  return PackTrainer(problem).train();
}

}  // namespace tandem
