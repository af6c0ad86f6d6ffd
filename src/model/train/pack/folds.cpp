#include "model/train/pack/folds.h"

#include <numeric>

#include <limits>

#include "core/fail.h"
#include "core/random.h"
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

// Deals out a shuffle of the rows, class after class, so that each fold gets its share of every class.
std::vector<std::vector<std::int32_t>> dealt(const std::vector<Index>& classes, Index class_count, Index folds,
                                             Random& random) {
  std::vector<Index> next(class_count + 1);
  for (const Index code : classes) ++next[code + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<std::vector<std::int32_t>> hands(folds);
  for (const Index row : random.permutation(std::ssize(classes)))
    hands[next[classes[row]]++ % folds].push_back(static_cast<std::int32_t>(row));
  return hands;
}

Matrix rows_in_float64(const Matrix& all, const std::vector<Index>& rows) {
  const Matrix chosen(std::ssize(rows), all.cols(), all.dtype());
  gather_rows(all, Matrix(1, std::ssize(rows), rows), chosen);
  return chosen.to(Dtype::float64);
}

}  // namespace

FoldedRows::FoldedRows(const TrainingProblem& problem)
    : preprocessor(with_zeros_for_unknown_codes(problem.preprocessor)), weights(weights_of(problem)) {
  const ProfilePhase phase("load_rows");
  const PackPlan& plan = problem.plan.pack.value();
  const Index rows = problem.training.total_rows();
  constexpr Index most_rows = std::numeric_limits<std::int32_t>::max();
  if (rows + (problem.validation ? problem.validation->total_rows() : 0) > most_rows) {
    fail<ShapeError>("the default training takes at most {} rows; name a solver, such as adam", most_rows);
  }
  const Dtype dtype = problem.network.dtype();
  const Device first_device = problem.network.device().members().front();
  const Network placed("dense(1)", 1, dtype, problem.training.data.cluster.size() == 1 ? first_device : Device());
  const Scaling scaling = InputLayout(preprocessor.encoding, preprocessor.feature_count(), CategoryForm::code)
                              .scaling_of_columns(preprocessor.scaling);
  inputs = of_all_rows(problem, [&](const Dataset& data) {
             return data.features.placed(scaling, placed, problem.plan.data.progress);
           }).to(first_device);
  targets = of_all_rows(problem,
                        [&](const Dataset& data) { return network_targets(data, preprocessor, problem.plan, dtype); });
  if (preprocessor.task == Task::regress)
    raw_targets = of_all_rows(problem, [](const Dataset& data) { return read_all(data.targets).to(Dtype::float64); });
  loss = {problem.training.loss.loss, !weights.empty(), problem.training.loss.huber_delta};

  Random random(problem.plan.ensemble.seed);
  const bool is_stratified = preprocessor.has_classes() && plan.folds > 1;
  auto hands = dealt(is_stratified ? row_argmax(targets).columns.to_vector<Index>() : std::vector<Index>(rows),
                     preprocessor.outputs(), std::max<Index>(1, plan.folds), random);
  if (problem.validation) {
    auto& given = *hands.insert(hands.begin(), dealt(std::vector<Index>(targets.rows() - rows), 1, 1, random)[0]);
    for (std::int32_t& row : given) row += static_cast<std::int32_t>(rows);
  }
  const Index held = std::min(plan.folds, plan.copies);
  for (const std::vector<std::int32_t>& hand : hands) {
    if (std::ssize(folds) < held)
      folds.push_back({places(), std::ssize(hand), scored_rows(),
                       std::min(std::ssize(hand), ceil_div(plan.most_scored_rows, held))});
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
