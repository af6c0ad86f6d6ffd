#include "model/train/dataset.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "core/random.h"
#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "io/table.h"
#include "model/preprocess/labels.h"
#include "nn/objective.h"

namespace tandem {
namespace {

// Each share is rounded down, and the rows still wanted come from the classes with the largest remainders.
std::vector<Index> held_of_each_class(const std::vector<Index>& sizes, double fraction) {
  const auto share = [&](Index rows) { return fraction * static_cast<double>(rows); };
  Index wanted = std::max<Index>(1, std::llround(share(std::accumulate(sizes.begin(), sizes.end(), Index{0}))));
  std::vector<Index> held(sizes.size());
  std::vector<Index> with_more;
  for (Index i = 0; i < std::ssize(sizes); ++i) {
    const Index most = std::max<Index>(0, sizes[i] - 1);
    held[i] = std::min(static_cast<Index>(share(sizes[i])), most);
    wanted -= held[i];
    if (held[i] < most) with_more.push_back(i);
  }
  std::ranges::stable_sort(with_more, {}, [&](Index i) { return static_cast<double>(held[i]) - share(sizes[i]); });
  for (const Index i : with_more) held[i] += wanted-- > 0 ? 1 : 0;

  // Validation that lacks a class would pick weights that ignore it, so each absent class takes a large class's place.
  const std::vector<Index> shares = held;
  for (Index i = 0; i < std::ssize(sizes); ++i) {
    if (held[i] > 0 || sizes[i] < 2) continue;
    const Index largest = std::ranges::max_element(held) - held.begin();
    if (2 * (held[largest] - 1) <= shares[largest]) break;
    --held[largest];
    ++held[i];
  }
  return held;
}

}  // namespace

Dataset Dataset::select_rows(const std::vector<Index>& rows) const {
  Dataset chosen{features.select_rows(rows), targets, cluster};
  // Columns of one file share their list of rows.
  const bool is_shared = !features.is_on_gpu() && share_rows(features.table(), targets);
  chosen.targets = is_shared ? with_columns_of(chosen.features.table(), targets) : targets.select_rows(rows);
  for (std::size_t i = 0; i < rows.size() && !weights.empty(); ++i) chosen.weights.push_back(weights[rows[i]]);
  if (gradients) chosen.gradients = gradients->select_rows(rows);
  if (codes.empty()) return chosen;
  chosen.codes = codes.create(std::ssize(rows));
  std::ranges::transform(rows, chosen.codes.values<std::int32_t>().begin(),
                         [all = codes.values<std::int32_t>()](Index row) { return all[row]; });
  return chosen;
}

Dataset Dataset::slice(Index begin, Index end) const {
  Dataset part{features.slice(begin, end), targets.slice(begin, end), cluster};
  if (!weights.empty()) part.weights.assign(weights.begin() + begin, weights.begin() + end);
  if (!codes.empty()) part.codes = codes.slice(begin, end);
  if (gradients) part.gradients = gradients->slice(begin, end);
  return part;
}

Matrix Dataset::classes(const std::vector<std::string>& labels) const {
  if (!codes.empty()) return codes;
  const LabelMatch match(targets, labels);
  Problems problems;
  add_missing(targets, match.missing, "label", "", problems);
  problems.throw_if_any(targets.source());
  if (!match.unknown.empty()) {
    fail<DataError>("{}: no training row has the label {}", targets.locate(match.unknown[0].first_row, 0),
                    in_quotes(match.unknown[0].text));
  }
  return {rows(), 1, match.codes};
}

bool Dataset::has_whole_weights() const {
  return !is_true_anywhere(cluster,
                           std::ranges::any_of(weights, [](double weight) { return weight != std::floor(weight); }));
}

double Dataset::effective_rows() const {
  return all_reduce_sum(cluster,
                        {has_whole_weights() ? counted_rows(weights, rows()) : static_cast<double>(rows())})[0];
}

Examples Dataset::sample(Index count) const {
  const std::vector<Index> starts = rank_offsets(cluster, rows());
  const Index first = starts[cluster.rank()];
  std::vector<Index> own;
  for (const Index row : stratified_sample(starts.back(), count)) {
    if (row >= first && row < first + rows()) own.push_back(row - first);
  }
  const auto gathered = [&](const Table& table) {
    return cluster.size() == 1 ? table : Table(all_gather_rows(cluster, read_all(table).to(Dtype::float64)));
  };
  return {gathered(features.select_rows(own).table()), gathered(targets.select_rows(own))};
}

std::vector<bool> rows_to_hold_out(std::span<const std::int32_t> classes, Index class_count, double fraction,
                                   std::uint64_t seed, const Cluster& cluster) {
  std::vector<Index> own(class_count);
  for (const Index code : classes) ++own[code];
  std::vector<Index> sizes(class_count);
  std::vector<Index> next;  // For each class, the place of this rank's next row among all the rows of the class.
  for (int rank = 0; const std::vector<Index>& of_rank : all_gather(cluster, own)) {
    if (rank++ == cluster.rank()) next = sizes;
    std::ranges::transform(sizes, of_rank, sizes.begin(), std::plus());
  }

  const std::vector<Index> held = held_of_each_class(sizes, fraction);
  std::vector<std::vector<bool>> marks(class_count);
  for (Index i = 0; i < class_count; ++i) marks[i] = Random(seed + i).permutation_prefix_mask(sizes[i], held[i]);
  std::vector<bool> is_held(classes.size());
  for (std::size_t row = 0; row < classes.size(); ++row) is_held[row] = marks[classes[row]][next[classes[row]]++];
  return is_held;
}

}  // namespace tandem
