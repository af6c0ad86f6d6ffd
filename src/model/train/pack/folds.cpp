#include "model/train/pack/folds.h"

#include <limits>
#include <numeric>

#include "core/fail.h"
#include "core/random.h"
#include "model/preprocess/repeats.h"
#include "tandem/core/profile.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

Preprocessor with_zeros_for_unknown_codes(Preprocessor preprocessor) {
  const InputLayout layout(preprocessor.encoding, preprocessor.feature_count(), CategoryForm::code);
  for (const InputLayout::Place& place : layout.places()) {
    if (!place.is_coded) continue;
    std::fill_n(&preprocessor.scaling.offsets[place.input], place.inputs, 0);
    if (!preprocessor.encoding.fills.empty()) std::fill_n(&preprocessor.encoding.fills[place.input], place.inputs, 0);
  }
  return preprocessor;
}

// The first column of each feature in a pack's inputs, and then the count of all.
std::vector<Index> first_columns(const Preprocessor& preprocessor) {
  const InputLayout layout(preprocessor.encoding, preprocessor.feature_count(), CategoryForm::code);
  std::vector<Index> firsts(preprocessor.feature_count() + 1, layout.cols());
  for (Index feature = 0; feature < preprocessor.feature_count(); ++feature)
    firsts[feature] = layout.places().empty() ? feature : layout.places()[feature].column;
  return firsts;
}

// read(dataset) for all ranks' training rows, and then for their validation rows.
template <class Read>
Matrix of_all_rows(const TrainingProblem& problem, const Read& read) {
  const Cluster& cluster = problem.training.data.cluster;
  const auto gathered = [&](const Dataset& data) {
    return cluster.size() == 1 ? read(data) : all_gather_rows(cluster, read(data).to(Device()));
  };
  Matrix training = gathered(problem.training.data);
  if (!problem.validation) return training;
  const Matrix validation = gathered(problem.validation->data);
  Matrix both = training.create(training.rows() + validation.rows());
  both.copy_from(training);
  both.copy_from(validation, {.at = training.rows()});
  return both;
}

std::vector<double> weights_of(const TrainingProblem& problem) {
  const bool has_some =
      !problem.training.data.weights.empty() || (problem.validation && !problem.validation->data.weights.empty());
  if (!is_true_anywhere(problem.training.data.cluster, has_some)) return {};
  std::vector<double> weights =
      of_all_rows(problem, [](const Dataset& data) {
        return Matrix(data.rows(), 1, data.weights.empty() ? std::vector<double>(data.rows(), 1) : data.weights);
      }).to_vector<double>();
  const Index rows = problem.training.total_rows();
  const double mean = std::accumulate(weights.begin(), weights.begin() + rows, 0.0) / static_cast<double>(rows);
  if (!std::isfinite(mean)) fail<DataError>("the rows' weights are too large to add up");
  for (double& weight : weights) weight /= mean;
  return weights;
}

// Deals out a shuffle of the rows, class after class, so that each fold gets its share of every class. Unless `firsts` is
// empty, a row goes where the first of its copies does.
std::vector<std::vector<std::int32_t>> dealt(const std::vector<Index>& classes, Index class_count, Index folds,
                                             const std::vector<std::int32_t>& firsts, Random& random) {
  const auto first_of = [&](Index row) { return firsts.empty() ? row : firsts[row]; };
  std::vector<Index> next(class_count + 1);
  for (Index row = 0; row < std::ssize(classes); ++row) next[classes[row] + 1] += first_of(row) == row ? 1 : 0;
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<std::int32_t> fold_of(classes.size(), -1);
  std::vector<std::vector<std::int32_t>> hands(folds);
  for (const Index row : random.permutation(std::ssize(classes))) {
    std::int32_t& fold = fold_of[first_of(row)];
    if (fold < 0) fold = static_cast<std::int32_t>(next[classes[row]]++ % folds);
    hands[fold].push_back(static_cast<std::int32_t>(row));
  }
  return hands;
}

// Hand 0 was drawn from the rows to be held out, and hand 1 is the rest. Copies of a row join a random one of them.
void reunite_copies(std::vector<std::vector<std::int32_t>>& hands, const std::vector<std::int32_t>& firsts,
                    Random& random) {
  if (firsts.empty()) return;
  std::vector<int> hand_of(firsts.size(), -1);
  std::vector<std::vector<std::int32_t>> reunited(2);
  for (const Index row : random.permutation(std::ssize(firsts))) {
    int& hand = hand_of[firsts[row]];
    if (hand < 0) hand = row < std::ssize(hands[1]) ? 1 : 0;
    reunited[hand].push_back(static_cast<std::int32_t>(row));
  }
  if (!reunited[0].empty() && !reunited[1].empty()) hands = std::move(reunited);
}

// Moves the rows with a wild target to the end, and returns the count of the others. Under Huber's loss such a row says
// nothing of a model, and would leave its R squared no digit.
Index put_wild_targets_last(std::vector<std::int32_t>& rows, const Matrix& targets) {
  constexpr double most_deviations = 20;
  const auto is_tame = [&](Index row) {
    return std::ranges::all_of(targets.row(row).to_vector<double>(),
                               [](double y) { return std::abs(y) <= most_deviations; });
  };
  return std::max<Index>(1, std::ranges::stable_partition(rows, is_tame).begin() - rows.begin());
}

Matrix rows_in_float64(const Matrix& all, const std::vector<Index>& rows) {
  const Matrix chosen(std::ssize(rows), all.cols(), all.dtype());
  gather_rows(all, Matrix(1, std::ssize(rows), rows), chosen);
  return chosen.to(Dtype::float64);
}

}  // namespace

void FoldedRows::load_inputs(const TrainingProblem& problem, const Preprocessor& fitted, const Device& device) {
  preprocessor = with_zeros_for_unknown_codes(fitted);
  const Network placed("dense(1)", 1, problem.network.dtype(),
                       problem.training.data.cluster.size() == 1 ? device : Device());
  const Scaling scaling = InputLayout(preprocessor.encoding, preprocessor.feature_count(), CategoryForm::code)
                              .scaling_of_columns(preprocessor.scaling);
  inputs = of_all_rows(problem, [&](const Dataset& data) {
             return data.features.placed(scaling, placed, problem.plan.data.progress);
           }).to(device);
}

FoldedRows::FoldedRows(const TrainingProblem& problem) : weights(weights_of(problem)) {
  const ProfilePhase phase("load_rows");
  const PackPlan& plan = problem.plan.pack;
  const Index rows = problem.training.total_rows();
  constexpr Index most_rows = std::numeric_limits<std::int32_t>::max();
  if (rows + (problem.validation ? problem.validation->total_rows() : 0) > most_rows) {
    fail<ShapeError>("the default training takes at most {} rows; name a solver, such as adam", most_rows);
  }
  const Dtype dtype = problem.network.dtype();
  load_inputs(problem, problem.preprocessor, problem.network.device().members().front());
  targets = of_all_rows(problem,
                        [&](const Dataset& data) { return network_targets(data, preprocessor, problem.plan, dtype); });
  if (preprocessor.task == Task::regress)
    raw_targets = of_all_rows(problem, [](const Dataset& data) { return read_all(data.targets).to(Dtype::float64); });
  loss = {problem.training.loss.loss, !weights.empty(), problem.training.loss.huber_delta};

  Random random(problem.plan.ensemble.seed);
  const bool is_stratified = preprocessor.has_classes() && plan.folds > 1;
  if (plan.folds > 0 && !problem.plan.validation.examples) {
    const Index fewest = std::max<Index>(20, 2 * plan.folds);
    const bool has_replicates = preprocessor.task == Task::regress && problem.plan.data.rules >= 5;
    first_copies = has_replicates ? first_of_replicates(inputs, fewest) : std::vector<std::int32_t>();
    if (first_copies.empty()) first_copies = first_of_repeats(inputs, targets, fewest);
    first_entries = problem.plan.data.rules >= 8
                        ? first_of_reentries(inputs, first_columns(preprocessor), targets, first_copies, fewest)
                        : first_copies;
  }
  auto hands = dealt(is_stratified ? row_argmax(targets).columns.to_vector<Index>() : std::vector<Index>(rows),
                     preprocessor.outputs(), std::max<Index>(1, plan.folds), first_entries, random);
  if (problem.validation) {
    auto& given = *hands.insert(hands.begin(), dealt(std::vector<Index>(targets.rows() - rows), 1, 1, {}, random)[0]);
    for (std::int32_t& row : given) row += static_cast<std::int32_t>(rows);
    reunite_copies(hands, first_entries, random);
  }
  const Index held = std::min(plan.folds, plan.copies);
  const bool skips_wild = problem.plan.data.resists_wild_targets() && preprocessor.task == Task::regress &&
                          preprocessor.target_scaling.scale != Scale::none;
  for (std::vector<std::int32_t>& hand : hands) {
    if (std::ssize(folds) < held) {
      const Index scorable = skips_wild ? put_wild_targets_last(hand, targets) : std::ssize(hand);
      folds.push_back(
          {places(), std::ssize(hand), scored_rows(), std::min(scorable, ceil_div(plan.most_scored_rows, held))});
    }
    order.insert(order.end(), hand.begin(), hand.end());
  }
}

std::vector<Index> FoldedRows::scored_in(Index first, Index end) const {
  std::vector<Index> rows;
  for (const Fold& fold : std::span(folds).subspan(first, end - first))
    rows.insert(rows.end(), &order[fold.begin], &order[fold.begin] + fold.scored);
  return rows;
}

std::vector<Index> FoldedRows::outside(Index first, Index end, Index most) const {
  const Index begin = first < end ? folds[first].begin : 0;
  const Index held = first < end ? folds[end - 1].begin + folds[end - 1].rows - begin : 0;
  std::vector<Index> rows = stratified_sample(places() - held, most);
  for (Index& row : rows) row = order[row < begin ? row : row + held];
  return rows;
}

void FoldedRows::keep_scored(Index count) {
  for (Fold& fold : folds) {
    fold.first_scored = std::min(fold.first_scored, count);
    fold.scored = std::min(fold.scored, count - fold.first_scored);
  }
}

HostRows FoldedRows::targets_on_host(const std::vector<Index>& rows) const {
  HostRows result{{}, rows_in_float64(targets, rows), {}};
  for (std::size_t i = 0; i < rows.size() && !weights.empty(); ++i) result.weights.push_back(weights[rows[i]]);
  return result;
}

HostRows FoldedRows::on_host(const std::vector<Index>& rows) const {
  HostRows result = targets_on_host(rows);
  result.inputs = rows_in_float64(inputs, rows);
  return result;
}

PackRows FoldedRows::on(const Device& device) const {
  Matrix weighted = targets;
  if (!weights.empty()) {
    weighted = targets.create(targets.rows(), targets.cols() + 1);
    weighted.generate([&, values = targets.to_vector<double>()](Index row, Index col) {
      return col < targets.cols() ? values[row * targets.cols() + col] : weights[row];
    });
  }
  return {inputs.to(device), weighted.to(device), Matrix(1, places(), order).to(device)};
}

}  // namespace tandem
