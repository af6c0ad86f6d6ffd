#include "neighbors/estimates/reduce_lists.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <utility>

#include "core/dispatch.h"
#include "core/fail.h"
#include "core/threads.h"
#include "matrix/matrix.h"

namespace tandem {
namespace {

constexpr Index lists_per_task = 256;

// Replaces the distances in `values` by their weights. Lists of one length go to the function as one matrix.
void apply_weight_function(const WeightedLists::Function& function, const std::vector<Index>& starts,
                           std::vector<double>& values) {
  std::map<Index, std::vector<Index>> starts_by_length;
  for (std::size_t list = 0; list + 1 < starts.size(); ++list) {
    if (starts[list + 1] > starts[list]) starts_by_length[starts[list + 1] - starts[list]].push_back(starts[list]);
  }
  for (const auto& [length, firsts] : starts_by_length) {
    const Matrix distances(std::ssize(firsts), length, Dtype::float64);
    for (double* to = host_data<double>(distances); const Index first : firsts) {
      to = std::copy_n(&values[first], length, to);
    }
    const Matrix given = function(distances);
    if (given.rows() != distances.rows() || given.cols() != length) {
      fail<ShapeError>("the weight function gave {} x {} weights for {} x {} distances", given.rows(), given.cols(),
                       distances.rows(), length);
    }
    const Matrix weights = on_host(given).to(Dtype::float64);
    for (const double* from = host_data<double>(weights); const Index first : firsts) {
      for (double& value : std::span(values).subspan(first, length)) {
        if (!(*from >= 0)) {
          fail<DataError>("the weight function gave {} for the distance {:g}; a weight must be 0 or more", *from,
                          value);
        }
        value = *from++;
      }
    }
  }
}

}  // namespace

NeighborLists filled_places(const Neighbors& found) {
  const Index k = found.indices.cols();
  const Index* const rows = host_data<Index>(found.indices);
  std::vector<Index> starts = {0};
  for (Index query = 0; query < found.indices.rows(); ++query) {
    starts.push_back(starts.back() + k - std::count(rows + query * k, rows + (query + 1) * k, -1));
  }
  const Neighbors kept{Matrix(starts.back(), 1, Dtype::int64), Matrix(starts.back(), 1, found.distances.dtype())};
  with_real_type(kept.distances.dtype(), [&]<class T>() {
    for (Index query = 0; query < found.indices.rows(); ++query) {
      const Index length = starts[query + 1] - starts[query];
      std::copy_n(rows + query * k, length, host_data<Index>(kept.indices) + starts[query]);
      std::copy_n(host_data<T>(found.distances) + query * k, length, host_data<T>(kept.distances) + starts[query]);
    }
  });
  return {std::move(starts), kept};
}

WeightedLists::WeightedLists(const NeighborLists& lists, bool by_distance, const Function& function)
    : lists_(lists), weights_(lists.found.distances.to_vector<double>()) {
  const std::vector<Index>& starts = lists.starts;
  if (function) apply_weight_function(function, starts, weights_);
  parallel_blocks(std::ssize(starts) - 1, lists_per_task, [&](Index begin, Index end) {
    for (Index list = begin; list < end; ++list) {
      const std::span<double> values = std::span(weights_).subspan(starts[list], starts[list + 1] - starts[list]);
      if (values.empty()) continue;
      if (function) {
        const double greatest = std::ranges::max(values);
        if (greatest == 0) continue;
        for (double& weight : values) weight = weight < greatest ? weight / greatest : 1;
      } else {
        const double nearest = values.front();
        for (double& value : values) value = by_distance && value > nearest ? nearest / value : 1;
      }
    }
  });
}

template <class Visit>
void WeightedLists::for_each_list(const Matrix& out, const Visit& visit) const {
  parallel_blocks(out.rows(), lists_per_task, [&](Index begin, Index end) {
    for (Index list = begin; list < end; ++list) {
      const Index first = lists_.starts[list];
      const Index last = lists_.starts[list + 1];
      const std::span<double> row(host_data<double>(out) + list * out.cols(), out.cols());
      std::ranges::fill(row, 0);
      visit(first, last, std::accumulate(weights_.begin() + first, weights_.begin() + last, 0.0), row);
    }
  });
}

void WeightedLists::find_means(const Matrix& targets, const Matrix& out) const {
  const Index* const rows = host_data<Index>(lists_.found.indices);
  const double* const values = host_data<double>(targets);
  for_each_list(out, [&](Index first, Index last, double total, std::span<double> means) {
    const Index cols = std::ssize(means);
    for (Index at = first; at < last; ++at) {
      for (Index col = 0; col < cols; ++col) means[col] += weights_[at] * values[rows[at] * cols + col];
    }
    for (double& mean : means) mean = total > 0 ? mean / total : std::numeric_limits<double>::quiet_NaN();
  });
}

void WeightedLists::find_votes(const Matrix& labels, const Matrix& out) const {
  const double* const classes = host_data<double>(labels);
  for_each_list(out, [&](Index first, Index last, double total, std::span<double> shares) {
    if (total == 0) return;
    for (Index at = first; at < last; ++at) shares[static_cast<Index>(classes[at])] += weights_[at];
    for (double& share : shares) share /= total;
  });
}

void WeightedLists::visit_votes(
    const Matrix& labels, Index classes,
    const std::function<void(Index, std::span<const Index>, std::span<const double>)>& visit) const {
  const double* const voted = host_data<double>(labels);
  std::vector<double> sums(classes);  // All 0 between lists.
  std::vector<Index> present;
  std::vector<double> shares;
  for (Index list = 0; list + 1 < std::ssize(lists_.starts); ++list) {
    present.clear();
    shares.clear();
    double total = 0;
    for (Index at = lists_.starts[list]; at < lists_.starts[list + 1]; ++at) {
      const auto label = static_cast<Index>(voted[at]);
      if (sums[label] == 0 && weights_[at] > 0) present.push_back(label);
      sums[label] += weights_[at];
      total += weights_[at];
    }
    std::ranges::sort(present);
    for (const Index label : present) shares.push_back(std::exchange(sums[label], 0) / total);
    visit(list, present, shares);
  }
}

void WeightedLists::find_winners(const Matrix& labels, const Matrix& out) const {
  const double* const classes = host_data<double>(labels);
  for_each_list(out, [&](Index first, Index last, double total, std::span<double> winner) {
    winner[0] = -1;
    if (total == 0) return;
    std::map<double, double> sums;
    for (Index at = first; at < last; ++at) sums[classes[at]] += weights_[at];
    // Shares are compared, not sums, so that ties are those of find_votes().
    winner[0] = std::ranges::max_element(sums, {}, [&](const auto& entry) { return entry.second / total; })->first;
  });
}

}  // namespace tandem
