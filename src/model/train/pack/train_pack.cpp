#include "model/train/pack/train_pack.h"

#include <cmath>
#include <numeric>
#include <set>

#include "core/progress.h"
#include "core/random.h"
#include "model/model.h"
#include "model/train/pack/blend.h"
#include "model/train/pack/linear.h"
#include "model/train/pack/race.h"
#include "nn/pack/networks.h"
#include "tandem/core/internal/warning.h"
#include "tandem/core/profile.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

constexpr Index waves_per_number = 16, category_embedding_size = 8;

// Waves add nothing to a column of two values. In a wide table they would be most of the work, and learn noise.
std::vector<PackColumn> pack_columns(const FoldedRows& rows, const Matrix& sample, bool wants_waves) {
  constexpr Index most_columns_with_waves = 128;
  const std::vector<Index> categories = coded_inputs(sample, rows.preprocessor).categories;
  const InputLayout layout(rows.preprocessor.encoding, rows.preprocessor.feature_count(), CategoryForm::code);
  std::vector<PackColumn> columns(categories.size());
  const std::span<const double> values = sample.values<double>();
  for (Index col = 0; col < sample.cols(); ++col) {
    std::set<double> distinct;
    for (Index row = 0; row < sample.rows() && distinct.size() <= 2; ++row)
      distinct.insert(values[row * sample.cols() + col]);
    columns[col] = {wants_waves && distinct.size() > 2, categories[col]};
  }
  for (const InputLayout::Place& place : layout.places()) {
    for (Index i = 0; i < place.columns && place.is_category; ++i) columns[place.column + i].has_waves = false;
  }
  if (std::ranges::count(columns, true, &PackColumn::has_waves) > most_columns_with_waves) {
    for (PackColumn& column : columns) column.has_waves = false;
  }
  return columns;
}

PackLayout layout_for(const TrainingProblem& problem, const FoldedRows& rows, const Matrix& sample) {
  const PackPlan& plan = problem.plan.pack.value();
  std::vector<PackUnits> dense;
  for (const DenseLayer& layer : dense_layers(problem.network.layers()))
    dense.push_back({layer.units, layer.activation});
  const bool wants_waves =
      std::ranges::any_of(plan.settings, [](const Setting& setting) { return setting.frequency > 0; });
  std::vector<PackColumn> columns = pack_columns(rows, sample, wants_waves && plan.start.empty());
  for (const Network& network : plan.start) mark_waves_of(network, columns);
  return {columns, dense, waves_per_number, category_embedding_size};
}

class PackTrainer {
 public:
  explicit PackTrainer(const TrainingProblem& problem)
      : problem_(problem),
        plan_(problem.plan.pack.value()),
        cluster_(problem.training.data.cluster),
        rows_(problem),
        sample_(rows_.on_host(rows_.outside(0, 0, std::clamp<Index>((1 << 20) / rows_.inputs.cols(), 64, 4096)))),
        layout_(layout_for(problem, rows_, sample_.inputs)),
        settings_(plan_.settings) {
    for (Setting& setting : settings_) setting.frequency = layout_.sizes.numbers > 0 ? setting.frequency : 0;
  }

  Training train() {
    const std::vector<double> biases = constant_outputs(sample_, rows_.loss);
    SharedPack pack(problem_, rows_, layout_, members(), start_weights(biases));
    const Yardsticks yardsticks = measure_simple_models(biases);
    const double step_operations = 6 * layout_.row_work(true) * static_cast<double>(plan_.batch_rows);
    const RaceResult race = [&] {
      const ProfilePhase phase("race");
      return run_race(problem_, pack, loss_ ? &*loss_ : nullptr, yardsticks, step_operations, watch_);
    }();

    const ProfilePhase phase("blend");
    Training training{.model = Model(ModelState()),
                      .solver = "pack",
                      .rows = problem_.training.total_rows(),
                      .validation_rows = rows_.scored_rows(),
                      .summary = race.summary,
                      .l2 = problem_.training.loss.l2,
                      .dropped_rows = problem_.report.dropped_rows,
                      .filled_cells = problem_.report.filled_cells,
                      .folds = std::ssize(rows_.folds)};
    ModelState model{.preprocessor = rows_.preprocessor,
                     .loss = rows_.loss.kind,
                     .reports_spread = problem_.plan.ensemble.reports_spread};
    const Choice choice = loss_ ? choose(pack, race.standings, training, model) : Choice{{1, 0}, {1, 1}};
    describe_choice(choice, race.standings, training.summary);
    collect_networks(choice, pack.kept_weights(), model);
    training.model = Model(std::move(model));
    training.summary.seconds = broadcast(cluster_, watch_.seconds());
    return training;
  }

 private:
  // For each candidate, of which the linear model is the last: its share, and the factor that calibrates its outputs.
  struct Choice {
    std::vector<double> shares, factors;
  };

  Index linear_candidate() const { return std::ssize(settings_); }

  PackMember member(Index number) const {
    const Setting& setting = settings_[number / plan_.copies];
    const Fold fold = rows_.fold_of(number % plan_.copies);
    const std::uint64_t seed = Random(Random(problem_.plan.ensemble.seed).bits() + number).bits();
    return {setting.rate, setting.decay, setting.dropout,   setting.frequency > 0, fold.begin,
            fold.rows,    seed,          setting.activation};
  }

  std::vector<PackMember> members() const {
    std::vector<PackMember> all(settings_.size() * plan_.copies);
    for (Index i = 0; i < std::ssize(all); ++i) all[i] = member(i);
    return all;
  }

  Matrix start_weights(const std::vector<double>& biases) const {
    Matrix weights(std::ssize(settings_) * plan_.copies, layout_.sizes.parameters, problem_.network.dtype(), Device(),
                   "the networks of the default training");
    parallel_for(weights.rows(), [&](Index i) {
      const std::vector<double> own =
          plan_.start.empty() ? layout_.start_weights(~member(i).seed, settings_[i / plan_.copies].frequency, biases)
                              : pack_weights_of(plan_.start[i], layout_, member(i));
      weights.copy_from(Matrix(1, weights.cols(), own).to(weights.dtype()), {.at = i});
    });
    return weights;
  }

  Yardsticks measure_simple_models(const std::vector<double>& biases) {
    if (rows_.folds.empty()) {
      HeldOutputs outputs;
      for (Index row = 0; row < sample_.targets.rows(); ++row)
        outputs.insert(outputs.end(), biases.begin(), biases.end());
      // A checkpoint knows its data by the second figure, so that takes the inputs in.
      const double constant = HeldOutLoss(rows_.loss, sample_)(outputs);
      return broadcast(cluster_, Yardsticks{constant, constant + row_sums(column_sums(sample_.inputs)).at(0, 0)});
    }
    const HeldOutLoss& loss =
        loss_.emplace(rows_.loss, rows_.targets_on_host(rows_.scored_in(0, std::ssize(rows_.folds))));
    constant_ = held_out_constant(rows_);
    const ProgressCallback progress = cluster_.is_first() ? problem_.plan.stopping.progress : nullptr;
    linear_ = fit_linear(rows_, loss, [&] { notify_progress(progress, "training", 0, plan_.network_steps()); });
    // The ranks' processors may round differently, and all must end with the same model.
    if (cluster_.size() > 1) {
      std::tie(linear_.outputs, linear_.ridge) = broadcast(cluster_, std::pair(linear_.outputs, linear_.ridge));
      for (const Network& network : linear_.networks) broadcast_in_place(cluster_, network.parameters());
    }
    return broadcast(cluster_, Yardsticks{loss(constant_), linear_.loss});
  }

  // A factor on the outputs cannot be folded into the weights before an activation.
  HeldOutLoss::Calibration calibrate(HeldOutputs& outputs) const {
    const bool ends_linear = problem_.network.layers().back().activation() == Activation::linear;
    const auto found = ends_linear ? loss_->calibrate(outputs) : HeldOutLoss::Calibration{1, (*loss_)(outputs)};
    for (double& output : outputs) output *= found.factor;
    return found;
  }

  // Also gives the training and its model their verdict.
  Choice choose(SharedPack& pack, const std::vector<Standing>& standings, Training& training, ModelState& model) const {
    std::vector<Index> all(settings_.size());
    std::iota(all.begin(), all.end(), 0);
    std::vector<HeldOutputs> outputs = pack.held_out(all, true);
    outputs.push_back(linear_.outputs);
    Choice choice;
    for (Index i = 0; HeldOutputs & own : outputs) {
      const bool is_linear = i == linear_candidate();
      choice.factors.push_back(is_linear ? 1 : calibrate(own).factor);
      if (!is_linear || plan_.keeps_linear)
        training.candidates.push_back({name_of(i), held_out_score(own, rows_, *loss_)});
      // A candidate that diverged at once still has its start weights. With those, it is the constant.
      if (is_linear ? !plan_.keeps_linear : std::isinf(standings[i].best) && training.summary.iterations > 0)
        own.clear();
      ++i;
    }
    if (std::ranges::all_of(outputs, &HeldOutputs::empty)) return {};

    Blend blend = blend_candidates(outputs, *loss_, plan_.keeps_one_candidate ? 1 : 8);
    const auto [factor, loss] = calibrate(blend.outputs);
    for (double& own : choice.factors) own *= factor;
    std::tie(choice.shares, choice.factors) = broadcast(cluster_, std::pair(blend.shares, choice.factors));
    for (std::size_t i = 0; i < training.candidates.size(); ++i) training.candidates[i].share = choice.shares[i];
    training.summary.validation_loss = broadcast(cluster_, loss);
    // A model that is trained further may have seen the rows before, and their score would flatter it.
    if (problem_.plan.data.start) return choice;
    training.held_out_rows = held_out_rows(blend.outputs, constant_, rows_, *loss_);
    const auto score = [&](const HeldOutputs& own) { return held_out_score(own, rows_, *loss_); };
    model.held_out = broadcast(cluster_, HeldOutScore{score(blend.outputs), score(constant_), score(linear_.outputs)});
    return choice;
  }

  std::string name_of(Index candidate) const {
    if (candidate == linear_candidate()) return fmt::format("linear, ridge {:.2g}", linear_.ridge);
    const Setting& setting = settings_[candidate];
    return fmt::format("{}, {}, rate {:.2g}, decay {:g}, dropout {:g}",
                       to_string(setting.activation.value_or(dense_layers(problem_.network.layers())[0].activation)),
                       setting.frequency > 0 ? fmt::format("waves {:g}", setting.frequency) : "no waves", setting.rate,
                       setting.decay, setting.dropout);
  }

  // The summary's figures are those of the candidate with the greatest share.
  void describe_choice(const Choice& choice, const std::vector<Standing>& standings, Summary& summary) const {
    if (choice.shares.empty() || (!loss_ && summary.iterations > 0 && std::isinf(standings[0].best))) {
      fail<DivergenceError>("the loss of every network stopped being finite; scale the data");
    }
    const Index first = std::ranges::max_element(choice.shares) - choice.shares.begin();
    const bool is_linear = first == linear_candidate();
    summary.kept_iteration =
        is_linear ? 0 : std::min(summary.iterations, static_cast<Index>(standings[first].best_round));
    summary.final_loss = is_linear ? linear_.training_loss : standings[first].training_loss_at_best;
  }

  void collect_networks(const Choice& choice, const Matrix& kept, ModelState& model) const {
    const Device device = problem_.network.device().members().front();
    Ensemble networks;
    std::vector<double> stored;
    for (Index candidate = 0; candidate <= linear_candidate(); ++candidate) {
      const bool is_linear = candidate == linear_candidate();
      const Index copies = choice.shares[candidate] == 0 ? 0 : is_linear ? std::ssize(linear_.networks) : plan_.copies;
      for (Index copy = 0; copy < copies; ++copy) {
        const Index number = candidate * plan_.copies + copy;
        const Network network =
            is_linear ? linear_.networks[copy] : network_of(kept.row(number), layout_, member(number));
        networks.push_back(with_outputs_times(network, choice.factors[candidate]).to(device, kept.dtype()));
        model.shares.push_back(choice.shares[candidate] / static_cast<double>(copies));
        std::ranges::copy(stored_setting(candidate, is_linear ? std::nullopt : std::optional(settings_[candidate])),
                          std::back_inserter(stored));
      }
    }
    model.member_settings = Matrix(std::ssize(networks), std::ssize(stored) / std::ssize(networks), stored);
    model.estimator = std::move(networks);
  }

  const Stopwatch watch_;
  const TrainingProblem& problem_;
  const PackPlan& plan_;
  Cluster cluster_;
  FoldedRows rows_;
  HostRows sample_;
  PackLayout layout_;
  std::vector<Setting> settings_;

  // These are empty if no rows are held out.
  std::optional<HeldOutLoss> loss_;
  HeldOutputs constant_;
  LinearModel linear_;
};

// The target that is most of the targets' variance on its own, if there is one.
std::optional<double> wild_target(const Matrix& truth) {
  const Matrix by_target = transpose(truth);
  for (Index col = 0; col < truth.cols() && truth.rows() >= 20; ++col) {
    std::vector<double> values = by_target.row(col).to_vector<double>();
    std::ranges::sort(values);
    const std::size_t few = std::max<std::size_t>(1, values.size() / 100);
    const double low = values[few], high = values[values.size() - 1 - few];
    const double reach = (high - low) * std::sqrt(static_cast<double>(values.size()));
    if (reach > 0 && values.back() - high > reach) return values.back();
    if (reach > 0 && low - values.front() > reach) return values.front();
  }
  return std::nullopt;
}

}  // namespace

Training train_pack(const TrainingProblem& problem) { return PackTrainer(problem).train(); }

void warn_if_no_better_than_constant(const Training& training) {
  const std::optional<HeldOutScore>& score = training.model.held_out();
  if (!score || !training.held_out_rows || training.held_out_rows->beats_constant) return;
  if (training.summary.verdict != Verdict::sound || training.summary.stop_reason == StopReason::interrupted) return;
  const bool regresses = training.model.task() == Task::regress;
  const std::optional<double> wild = regresses && state_of(training.model).loss == Loss::squared
                                         ? wild_target(training.held_out_rows->truth)
                                         : std::nullopt;
  warn({Warning::Kind::data,
        fmt::format(
            "the model is no better than a constant, beyond chance: on {} held-out rows its {} is {:.3g}, and a "
            "constant's is {:.3g}; {}",
            training.validation_rows, regresses ? "R squared" : "log loss", score->score, score->constant,
            wild ? fmt::format("the target {:g} is far from all others, so correct it, or pass --loss huber", *wild)
                 : "it needs more rows, or features that bear on the target")});
}

}  // namespace tandem
