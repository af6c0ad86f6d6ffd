#include <cmath>

#include "core/dispatch.h"
#include "core/fail.h"
#include "matrix/matrix.h"
#include "tandem/report/compare.h"

namespace tandem {
namespace {

// A row and its distance, or -1 and infinity past the end of the list.
std::pair<Index, double> neighbor_in(const NeighborLists& lists, Index query, Index rank) {
  const Index place = lists.starts[query] + rank;
  if (place >= lists.starts[query + 1]) return {-1, HUGE_VAL};
  const Matrix& distances = lists.found.distances;
  return {host_data<Index>(lists.found.indices)[place], distances.dtype() == Dtype::float32
                                                            ? host_data<float>(distances)[place]
                                                            : host_data<double>(distances)[place]};
}

NeighborLists as_lists(const Neighbors& found) {
  NeighborLists lists{{}, found};
  for (Index query = 0; query <= found.indices.rows(); ++query) lists.starts.push_back(query * found.indices.cols());
  return lists;
}

void check(const NeighborLists& lists) {
  const auto& [indices, distances] = lists.found;
  require_real(distances.dtype(), "compare_neighbors");
  if (lists.starts.empty() || lists.starts.front() != 0 || !std::ranges::is_sorted(lists.starts) ||
      lists.starts.back() != indices.size() || indices.size() != distances.size() || indices.dtype() != Dtype::int64 ||
      !indices.device().is_cpu() || !distances.device().is_cpu()) {
    fail<ShapeError>("compare_neighbors: needs the results of two searches, on the CPU");
  }
}

}  // namespace

NeighborComparison compare_neighbors(const NeighborLists& first, const NeighborLists& second) {
  check(first);
  check(second);
  if (first.starts.size() != second.starts.size()) {
    fail<ShapeError>("compare_neighbors: the results are for {} and {} queries", first.starts.size() - 1,
                     second.starts.size() - 1);
  }
  const bool has_one_precision = first.found.distances.dtype() == second.found.distances.dtype();
  NeighborComparison result{std::ssize(first.starts) - 1, first.starts.back()};
  for (Index query = 0; query < result.queries; ++query) {
    const Index length =
        std::max(first.starts[query + 1] - first.starts[query], second.starts[query + 1] - second.starts[query]);
    for (Index rank = 0; rank < length; ++rank) {
      const auto [row, distance] = neighbor_in(first, query, rank);
      const auto [other_row, other_distance] = neighbor_in(second, query, rank);
      if (row == other_row && (distance == other_distance || !has_one_precision)) continue;
      if (result.differing_queries++ == 0)
        result.disagreement = {query, rank, row, other_row, distance, other_distance};
      break;
    }
  }
  return result;
}

NeighborComparison compare_neighbors(const Neighbors& first, const Neighbors& second) {
  return compare_neighbors(as_lists(first), as_lists(second));
}

}  // namespace tandem
