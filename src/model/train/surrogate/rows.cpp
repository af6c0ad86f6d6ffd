#include "model/train/surrogate/rows.h"

#include <map>
#include <numeric>

#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// From the layout of TrainOptions::gradients to that of Samples. A category has no derivative.
Matrix slopes_by_input(const Matrix& gradients, const Preprocessor& preprocessor) {
  const Index features = preprocessor.feature_count(), inputs = preprocessor.inputs(), width = preprocessor.outputs();
  const std::vector<Index> first = preprocessor.encoding.first_inputs(features);
  Matrix slopes = gradients.create({}, inputs * width);
  std::ranges::fill(slopes.values<double>(), NAN);
  for (Index at = 0; const double slope : gradients.values<double>()) {
    const Index row = at / gradients.cols(), target = at / features % width, feature = at % features;
    if (!preprocessor.encoding.is_category(feature))
      slopes.values<double>()[(row * inputs + first[feature]) * width + target] = slope;
    ++at;
  }
  return slopes;
}

bool is_reentry(const FoldedRows& rows, Index row, Index first) {
  return rows.first_copies.empty() ? !rows.first_entries.empty() : rows.first_copies[row] != rows.first_copies[first];
}

// Returns the place of each row among the merged ones. The first copy of a row gives its derivatives. `numbers` are the
// rows' in FoldedRows, which may know of near copies too.
std::vector<Index> merge_repeats(Samples& samples, const FoldedRows& rows, const std::vector<Index>& numbers) {
  const std::span<const double> inputs = samples.inputs.values<double>();
  const Index cols = samples.inputs.cols();
  const auto is_before = [&](Index a, Index b) {
    if (!rows.first_entries.empty()) return rows.first_entries[numbers[a]] < rows.first_entries[numbers[b]];
    return std::ranges::lexicographical_compare(inputs.subspan(a * cols, cols), inputs.subspan(b * cols, cols));
  };
  std::map<Index, Index, decltype(is_before)> place_of(is_before);
  std::vector<Index> firsts, places;
  for (Index row = 0; row < samples.rows(); ++row) {
    const auto [entry, is_new] = place_of.try_emplace(row, std::ssize(firsts));
    if (is_new) firsts.push_back(row);
    places.push_back(entry->second);
  }
  Samples merged = samples.select_rows(firsts);
  for (Index row = 0; row < samples.rows(); ++row) {
    const Index first = firsts[places[row]];
    // A row that was entered again is no further measurement, and may lie far from the first.
    if (first == row || is_reentry(rows, numbers[row], numbers[first])) continue;
    const double share = samples.weights[row] / (merged.weights[places[row]] += samples.weights[row]);
    for (const auto part : {&Samples::inputs, &Samples::targets}) {
      const std::span<const double> own = (samples.*part).row(row).values<double>();
      for (Index col = 0; double& mean : (merged.*part).row(places[row]).values<double>())
        mean += share * (own[col++] - mean);
    }
  }
  samples = std::move(merged);
  return places;
}

}  // namespace

Samples fetch_samples(const TrainingProblem& problem, const FoldedRows& rows, const std::vector<Index>& wanted) {
  std::vector<Index> sorted = wanted;
  std::ranges::sort(sorted);
  const Preprocessor& preprocessor = rows.preprocessor;
  const auto unknown = [&](Index cols) {
    return Matrix(std::ssize(sorted), cols, std::vector<double>(sorted.size() * cols, NAN));
  };
  const bool has_gradients = problem.training.data.gradients.has_value();
  Samples all{unknown(preprocessor.inputs()), unknown(preprocessor.outputs()), {}, {}};
  const Matrix gradients = unknown(has_gradients ? preprocessor.feature_count() * preprocessor.outputs() : 0);

  const auto fetch = [&](const DatasetLoss& source, Index first) {
    const Dataset& data = source.data;
    const Index own_first = first + source.starts[data.cluster.rank()];
    std::vector<Index> own(std::ranges::lower_bound(sorted, own_first),
                           std::ranges::lower_bound(sorted, own_first + data.rows()));
    for (Index& row : own) row -= own_first;
    const Dataset some = data.select_rows(own);
    const auto gather = [&](const Table& from, const Matrix& to) {
      to.copy_from(all_gather_rows(data.cluster, from.read_or_nan(0, from.rows())),
                   {.at = std::ranges::lower_bound(sorted, first) - sorted.begin()});
    };
    gather(some.features.table(), all.inputs);
    gather(some.targets, all.targets);
    if (some.gradients) gather(*some.gradients, gradients);
  };
  fetch(problem.training, 0);
  if (problem.validation) fetch(*problem.validation, problem.training.total_rows());
  if (has_gradients) all.slopes = slopes_by_input(gradients, preprocessor);
  for (const Index row : sorted) all.weights.push_back(rows.weights.empty() ? 1 : rows.weights[row]);

  std::vector<Index> places = wanted;
  for (Index& row : places) row = std::ranges::lower_bound(sorted, row) - sorted.begin();
  return all.select_rows(places);
}

SurrogateRows::SurrogateRows(const TrainingProblem& problem, const FoldedRows& rows, Index most) {
  const Index folds = std::ssize(rows.folds);
  std::vector<Index> wanted = rows.scored_in(0, folds);
  const Index count = std::ssize(wanted);
  if (problem.validation) {
    scored = split.held = fetch_samples(problem, rows, wanted).without_slopes();
    places.resize(count);
    std::iota(places.begin(), places.end(), 0);
    wanted = rows.outside(0, folds, most);
    split.training = fetch_samples(problem, rows, wanted);
    merge_repeats(split.training, rows, wanted);
    return;
  }
  for (const Fold& fold : rows.folds)
    std::copy_n(&rows.order[fold.begin] + fold.scored, fold.rows - fold.scored, std::back_inserter(wanted));
  std::ranges::copy(rows.outside(0, folds, most), std::back_inserter(wanted));
  wanted.resize(std::min(most, std::ssize(wanted)));
  split.training = fetch_samples(problem, rows, wanted);
  scored = split.training.first(count);
  places = merge_repeats(split.training, rows, wanted);
  places.resize(scored.rows());
}

}  // namespace tandem
