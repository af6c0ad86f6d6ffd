// Gives new rows their memberships, from their nearest rows.
//
// A query's core distance is that of its min_samples-th nearest row, so one that lies on a row has that row's membership.
// Its *candidates* are the rows that are nearer than the last one found, since the order of the rows decides which of
// those at that last distance are found. If that leaves none, they are all the rows at that distance.

#include <tuple>

#include "core/dispatch.h"
#include "spatial/hdbscan/state.h"
#include "spatial/subset.h"
#include "tandem/neighbors/internal/index.h"
#include "tandem/spatial/hdbscan.h"

namespace tandem {
namespace {

template <class T>
class MembershipPredictor {
 public:
  MembershipPredictor(const Hdbscan& clusters, const HdbscanState& state, const RowSource& queries)
      : clusters_(clusters),
        queries_(queries),
        levels_(state.clusters.levels),
        min_samples_(state.options.min_samples.value_or(1)),
        alpha_(state.options.alpha),
        cores_(host_data<T>(state.tree.core_distances)),
        own_labels_(host_data<Index>(state.clusters.memberships.labels)),
        own_probabilities_(host_data<double>(state.clusters.memberships.probabilities)),
        result_(allocate_memberships(queries.rows())),
        labels_(result_.labels.values<Index>()),
        probabilities_(result_.probabilities.values<double>()) {
    for (const ClusterLevels& levels : levels_) greatest_limit_ = std::max(greatest_limit_, levels.limit);
  }

  Memberships run(const ProgressCallback& progress) {
    const NeighborIndex& index = clusters_.index();
    search_to_sink(index, queries_, std::min(index.rows(), 2 * min_samples_ + 1), {.progress = progress}, Device(), 0,
                   [&](Index first_query, const Neighbors& found) { take_nearest(first_query, found); });
    if (!tied_.empty()) pass_over_twins(progress);
    if (!tied_.empty()) list_ties(progress);
    return result_;
  }

 private:
  // A query whose neighbours were all at one distance, at which there may be more.
  struct TiedQuery {
    Index query, row;  // One of those neighbours.
    double distance;
    Index count = 0;  // Of all rows at that distance.
  };

  double level_of(double core, double distance) const {
    return std::max<double>(min_samples_ > 1 ? core : 0, static_cast<T>(distance / alpha_));
  }

  void decide(Index query, double core, const Index* rows, const T* distances, Index candidates) const {
    std::tuple best(HUGE_VAL, HUGE_VAL, 0.0);
    Index label = noise_label;
    for (Index at = 0; at < candidates; ++at) {
      const double least_level = level_of(core, distances[at]);
      if (std::tuple(least_level, double{distances[at]}, -1.0) > best) break;
      const Index row = rows[at];
      const std::tuple claim(std::max<double>(least_level, cores_[row]), double{distances[at]},
                             -own_probabilities_[row]);
      if (claim == best && own_labels_[row] != label) label = noise_label;
      if (claim < best) std::tie(best, label) = std::tie(claim, own_labels_[row]);
    }
    const auto [level, distance, minus_probability] = best;
    const bool is_member = label != noise_label && level <= levels_[label].limit;
    labels_[query] = is_member ? label : noise_label;
    probabilities_[query] = is_member ? std::min(-minus_probability, levels_[label].probability_at(level)) : 0;
  }

  void take_nearest(Index first_query, const Neighbors& found) {
    const Index k = found.indices.cols();
    const bool has_all_rows = k == clusters_.index().rows();
    const Index block = rows_per_task(8 * k);
    std::vector<std::vector<TiedQuery>> tied(ceil_div(found.indices.rows(), block));
    parallel_blocks(found.indices.rows(), block, [&](Index begin, Index end) {
      const Index* rows = host_data<Index>(found.indices) + begin * k;
      const T* distances = host_data<T>(found.distances) + begin * k;
      for (Index query = first_query + begin; query < first_query + end; ++query, rows += k, distances += k) {
        if (distances[0] == 0) {
          labels_[query] = own_labels_[rows[0]];
          probabilities_[query] = own_probabilities_[rows[0]];
          continue;
        }
        const T last = distances[k - 1];
        const Index nearer = has_all_rows ? k : std::lower_bound(distances, distances + k, last) - distances;
        decide(query, distances[min_samples_ - 1], rows, distances, std::max<Index>(nearer, 1));
        if (nearer == 0 && level_of(last, last) <= greatest_limit_) {
          tied[begin / block].push_back({query, rows[0], last});
        }
      }
    });
    for (const std::vector<TiedQuery>& some : tied) tied_.insert(tied_.end(), some.begin(), some.end());
  }

  template <class Value>
  std::vector<Value> of_tied(Value TiedQuery::* field) const {
    std::vector<Value> values(tied_.size());
    std::ranges::transform(tied_, values.begin(), field);
    return values;
  }

  Subset tied_queries() const {
    return Subset(queries_, queries_.dtype(), {}).at_places(Matrix(std::ssize(tied_), 1, of_tied(&TiedQuery::query)));
  }

  // Ties are nearly always among twins, which may be too many to list for each query. One of them has decided already.
  void pass_over_twins(const ProgressCallback& progress) {
    const std::vector<Index> counts =
        clusters_.index().count_within(tied_queries(), Radii(of_tied(&TiedQuery::distance)), {.progress = progress});
    for (std::size_t at = 0; at < tied_.size(); ++at) tied_[at].count = counts[at];
    const Matrix cut = clusters_.dbscan_clustering(0, 1);
    const std::span<const Index> places = cut.values<Index>();
    std::vector<Index> twins(std::ranges::max(places) + 2);  // Rows with too few twins are noise, and come first.
    for (const Index place : places) twins[place + 1] += place != noise_label ? 1 : 0;
    std::erase_if(tied_, [&](const TiedQuery& tied) { return tied.count == twins[places[tied.row] + 1]; });
  }

  void list_ties(const ProgressCallback& progress) const {
    const auto take = [&](Index first, const NeighborLists& lists) {
      parallel_for(std::ssize(lists.starts) - 1, [&](Index list) {
        const TiedQuery& tied = tied_[first + list];
        const Index start = lists.starts[list];
        decide(tied.query, tied.distance, host_data<Index>(lists.found.indices) + start,
               host_data<T>(lists.found.distances) + start, lists.starts[list + 1] - start);
      });
    };
    clusters_.index().within(tied_queries(), Radii(of_tied(&TiedQuery::distance)), of_tied(&TiedQuery::count), take,
                             {.progress = progress});
  }

  const Hdbscan& clusters_;
  const RowSource& queries_;
  const std::vector<ClusterLevels>& levels_;
  Index min_samples_;
  double alpha_;
  const T* cores_;
  const Index* own_labels_;
  const double* own_probabilities_;
  double greatest_limit_ = 0;
  Memberships result_;
  std::span<Index> labels_;
  std::span<double> probabilities_;
  std::vector<TiedQuery> tied_;
};

}  // namespace

Memberships Hdbscan::predict(const RowSource& queries, const ProgressCallback& progress) const {
  return with_real_type(index().dtype(),
                        [&]<class T>() { return MembershipPredictor<T>(*this, *state_, queries).run(progress); });
}

}  // namespace tandem
