// Each query's rows are summed in bins by the walk, and the queries' sums are added here. Weights are cut into whole
// numbers first, so that every sum is exact. The rows' limbs take a walk each.

#include <mutex>

#include "core/threads.h"
#include "device/launch.h"
#include "distributed/collectives.h"
#include "neighbors/index/asking.h"
#include "spatial/exact_sums.h"
#include "tandem/core/profile.h"
#include "tandem/matrix/operations.h"
#include "tandem/spatial/pairs.h"

namespace tandem {
namespace {

void check_edges(const std::vector<double>& edges) {
  if (edges.empty()) fail<OptionError>("there are no edges of bins");
  for (std::size_t i = 0; i < edges.size(); ++i) {
    if (!(edges[i] >= 0)) fail<OptionError>("an edge must be 0 or more, not {}", edges[i]);
    if (i > 0 && edges[i] <= edges[i - 1]) {
      fail<OptionError>("the edges must rise, but {} comes after {}", edges[i], edges[i - 1]);
    }
  }
}

// The points of an index's only tree as queries, in the order of their places.
class PlacedRows final : public RowSource {
 public:
  explicit PlacedRows(const IndexState& index) : index_(index) {}

  Index rows() const override { return index_.rows; }
  Index cols() const override { return index_.stored_cols(); }
  Dtype dtype() const override { return index_.dtype(); }
  Matrix read(Index begin, Index end) const override {
    Matrix points(end - begin, cols(), dtype(), index_.device, "a block of queries");
    search_backend(index_.device).unpack(index_.trees[0], begin, index_.embedding.compares_directions(), points);
    return points;
  }

  std::vector<double> in_order(std::span<const double> by_row) const {
    std::vector<double> by_place(by_row.size());
    const Matrix rows = on_host(index_.trees[0].point_rows);
    parallel_blocks(std::ssize(by_row), rows_per_task(1), [&](Index begin, Index end) {
      for (Index place = begin; place < end; ++place) by_place[place] = by_row[host_data<std::int32_t>(rows)[place]];
    });
    return by_place;
  }

 private:
  const IndexState& index_;
};

// Counts the pairs in the bins of up to most_edges edges.
class BinCounter {
 public:
  // If `counts_itself`, each query's own row is among its first bin's, and is taken out again.
  BinCounter(SearchRequest request, bool counts_itself)
      : request_(std::move(request)), bins_(request_.question.width), counts_itself_(counts_itself) {}

  // Each query's sums stay on their device.
  std::vector<Index> counts() const {
    const Device& device = request_.index.device;
    const bool stays = !device.is_cpu() && request_.index.is_device_resident();
    const Index parts = stays ? std::clamp<Index>(request_.queries.rows() / 256, 1, 4096) : 1;
    const Matrix totals(parts, bins_, Dtype::int64, stays ? device : Device());
    fill(totals, 0);
    std::mutex mutex;
    const auto add = [&](Index, const Answers& answers) {
      const Matrix& sums = answers.indices;
      if (stays) {
        return gpu_of(device).kernel({"spatial/gpu/pairs.cl", Dtype::float32}, "add_to_totals")(
            grid_of_items(totals.size()), sums, sums.size(), totals, totals.size());
      }
      parallel_blocks(sums.rows(), rows_per_task(bins_), [&](Index begin, Index end) {
        const std::vector<Index> some = column_totals(sums.slice(begin, end));
        const std::scoped_lock lock(mutex);
        std::ranges::transform(some, totals.values<Index>(), host_data<Index>(totals), std::plus());
      });
    };
    run_answer({request_, {.sink = add, .stays_on_device = stays}});
    std::vector<Index> counts = column_totals(on_host(totals));
    if (counts_itself_) counts[0] -= request_.queries.rows();
    return counts;
  }

  // Adds the products of the queries' weights and one limb of the rows' weights, or 1 if there is no limb.
  void add_products(const Limb* of_rows, const std::vector<Limb>& of_queries, std::span<ExactSum> totals) const {
    const PointValues values(of_rows != nullptr ? of_rows->values : Matrix());
    SearchRequest request = request_;
    if (of_rows != nullptr) request.question.values = &values;
    std::mutex mutex;
    const auto add = [&](Index first_query, const Answers& answers) {
      parallel_blocks(answers.indices.rows(), 8192, [&](Index begin, Index end) {
        auto* const sums = host_data<Index>(answers.indices);
        for (Index query = begin; query < end && counts_itself_; ++query) {
          sums[query * bins_] -= host_data<Index>(values.by_row())[first_query + query];
        }
        for (const Limb& limb : of_queries) {
          const Index* const factors = host_data<Index>(limb.values) + first_query;
          std::array<__int128_t, most_edges> products = {};
          for (Index query = begin; query < end; ++query) {
            for (Index bin = 0; bin < bins_; ++bin)
              products[bin] += __int128_t{factors[query]} * sums[query * bins_ + bin];
          }
          const std::scoped_lock lock(mutex);
          const int exponent = limb.exponent + (of_rows != nullptr ? of_rows->exponent : 0);
          for (Index bin = 0; bin < bins_; ++bin) totals[bin].add(products[bin], exponent);
        }
      });
    };
    run_answer({request, {.sink = add}});
  }

  // A task's products have 62 bits from a query's sum, these from its limb, and 13 from their number.
  static constexpr int query_limb_bits = 51;

 private:
  static std::vector<Index> column_totals(const Matrix& sums) {
    std::vector<Index> totals(sums.cols());
    for (const Index* row = host_data<Index>(sums); row != host_data<Index>(sums) + sums.size(); row += sums.cols()) {
      std::transform(totals.begin(), totals.end(), row, totals.begin(), std::plus());
    }
    return totals;
  }

  SearchRequest request_;
  Index bins_;
  bool counts_itself_;
};

std::vector<Limb> limbs_of_queries(const Weights& weights, Index queries) {
  if (!weights) {
    const Matrix ones(queries, 1, Dtype::int64);
    fill(ones, 1);
    return {{ones, 0}};
  }
  const Limbs limbs(*weights, BinCounter::query_limb_bits, {});
  std::vector<Limb> all;
  for (const int exponent : limbs.exponents()) all.push_back(limbs.at(exponent));
  return all;
}

PairCounts count_asked(const Asked& asked, bool is_within_one_table, const std::vector<double>& edges,
                       const PairCountOptions& options) {
  const IndexState& index = asked.index;
  const Cluster cluster = index.cluster();
  const Weights weights = checked_weights(options.weights, index.given_rows(), "rows", cluster);
  const Weights query_weights =
      is_within_one_table ? weights : checked_weights(options.query_weights, asked.points.rows(), "queries", cluster);
  const bool has_weights = weights || query_weights;
  asked.points.require_resolved(edges.front());

  // One tree meets each pair of its own rows once. Any other index meets it from both sides.
  const bool goes_by_place = is_within_one_table && index.is_device_resident();
  const bool meets_twice = is_within_one_table && !goes_by_place;
  const bool counts_itself = meets_twice && asked.finds_itself();
  const Skip skip = goes_by_place                   ? Skip::places_up_to_own
                    : meets_twice && !counts_itself ? Skip::own_row
                                                    : Skip::nothing;
  const PlacedRows placed(index);
  const RowSource& queries = goes_by_place ? static_cast<const RowSource&>(placed) : asked.points;

  // The sum of any rows' limbs fits 62 bits.
  const Limbs of_rows(weights.value_or(std::span<const double>()),
                      62 - std::bit_width(static_cast<std::uint64_t>(index.rows)), cluster);
  std::vector<Limb> of_queries;
  if (has_weights) {
    of_queries = goes_by_place && weights ? limbs_of_queries(placed.in_order(*weights), queries.rows())
                                          : limbs_of_queries(query_weights, queries.rows());
  }

  PairCounts all;
  // A later group of edges starts with the last of the one before, and its first bin is dropped.
  for (std::size_t first = 0; first == 0 || first + 1 < edges.size(); first += most_edges - 1) {
    const auto some = std::span(edges).subspan(first, std::min<std::size_t>(most_edges, edges.size() - first));
    const Index bins = std::ssize(some);
    const Question question{Collector::bins, bins, skip, index.embedding.key_limits(some).reshape(1, bins)};
    const BinCounter counter({index, queries, question, some.back(), options.progress}, counts_itself);
    const std::vector<Index> counts = counter.counts();
    std::vector<ExactSum> totals(has_weights ? bins : 0);
    if (has_weights && !weights) counter.add_products(nullptr, of_queries, totals);
    for (const int exponent : of_rows.exponents()) {
      const Limb limb = of_rows.at(exponent);
      counter.add_products(&limb, of_queries, totals);
    }
    for (Index bin = first == 0 ? 0 : 1; bin < bins; ++bin) {
      all.pairs.push_back(cluster.sum(counts[bin]) / (meets_twice ? 2 : 1));
      if (!has_weights) continue;
      totals[bin].add_across(cluster);
      all.weighted.push_back(totals[bin].rounded(meets_twice ? -1 : 0));
      if (std::isinf(all.weighted.back()))
        fail<DataError>("the sum of the weights' products overflows; scale them down");
    }
  }
  asked.points.require_resolved(edges.front());
  return all;
}

PairCounts count_in_bins(const NeighborIndex& index, const RowSource& queries, bool is_within_one_table,
                         const std::vector<double>& edges, const PairCountOptions& options) {
  const ProfilePhase phase("count");
  PairCounts counts;
  const Radii reach = edges.empty() ? 0 : edges.back();
  ask(state_of(index), queries, {.progress = options.progress}, Workload{Collector::bins, 0, &reach},
      [&](const Asked& asked) {
        check_edges(edges);
        if (is_within_one_table && options.query_weights) {
          fail<OptionError>("there are weights for queries, but no queries");
        }
        counts = count_asked(asked, is_within_one_table, edges, options);
      });
  return counts;
}

}  // namespace

PairCounts count_pairs(const NeighborIndex& index, const RowSource& queries, const std::vector<double>& edges,
                       const PairCountOptions& options) {
  return count_in_bins(index, queries, false, edges, options);
}

PairCounts count_pairs(const NeighborIndex& index, const std::vector<double>& edges, const PairCountOptions& options) {
  return count_in_bins(index, *index.own_rows(), true, edges, options);
}

}  // namespace tandem
