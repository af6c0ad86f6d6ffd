#include "tandem/spatial/cluster_sizes.h"

#include <algorithm>
#include <numeric>

#include "core/fail.h"
#include "core/threads.h"
#include "distributed/collectives.h"

namespace tandem {
namespace {

// The labels of one rank's rows, among clusters whose sizes are kept by an owner each.
class LabelCensus {
 public:
  LabelCensus(const Matrix& labels, Index count, const Cluster& ranks)
      : labels_(labels.to(Device()).to(Dtype::int64)), ranks_(ranks) {
    if (count < 0) fail<OptionError>("the count of clusters is {}, but cannot be negative", count);
    for (const Index label : labels_.values<Index>()) {
      if (label < noise_label || label >= count) fail<DataError>("{} is no label of {} clusters", label, count);
    }
    for (int rank = 0; rank <= ranks.size(); ++rank) starts_.push_back(equal_share(count, rank, ranks.size()).first);
    sizes_.resize(starts_[ranks.rank() + 1] - starts_[ranks.rank()]);
    ranks.size() == 1 ? count_alone() : count_on_ranks();
  }

  // Of the clusters that this rank owns.
  const std::vector<Index>& sizes() const { return sizes_; }

  // The labels after each rank has given new ones to the clusters that it owns.
  Matrix relabelled(std::vector<Index> renamed) const {
    const bool is_alone = ranks_.size() == 1;
    if (!is_alone)
      renamed = fetch_rows(ranks_, Matrix(std::ssize(renamed), 1, renamed), starts_, distinct_).to_vector<Index>();
    const auto rename = [&](Index label) {
      if (label == noise_label) return label;
      return renamed[is_alone ? label : std::ranges::lower_bound(distinct_, label) - distinct_.begin()];
    };
    Matrix labels = labels_.create();
    parallel_blocks(labels.size(), rows_per_task(1), [&](Index begin, Index end) {
      std::ranges::transform(labels_.values<Index>().subspan(begin, end - begin),
                             labels.values<Index>().begin() + begin, rename);
    });
    return labels;
  }

 private:
  void count_alone() {
    for (const Index label : labels_.values<Index>()) {
      if (label != noise_label) ++sizes_[label];
    }
  }

  // Each label is sent once with its count, so that the owner of a huge cluster does not get all of its rows.
  void count_on_ranks() {
    std::vector<Index> sorted = labels_.to_vector<Index>();
    std::erase(sorted, noise_label);
    std::ranges::sort(sorted);
    std::vector<Index> counted;  // [label, rows]
    for (auto run = sorted.begin(); run != sorted.end(); run += counted.back()) {
      distinct_.push_back(*run);
      counted.insert(counted.end(), {*run, std::upper_bound(run, sorted.end(), *run) - run});
    }
    const Route route(ranks_, sort_by_owner(starts_, distinct_).counts);
    const Matrix arrived = route.send(Matrix(std::ssize(distinct_), 2, counted));
    const std::span<const Index> pairs = arrived.values<Index>();
    for (std::size_t at = 0; at < pairs.size(); at += 2) sizes_[pairs[at] - starts_[ranks_.rank()]] += pairs[at + 1];
  }

  Matrix labels_;
  Cluster ranks_;
  std::vector<Index> starts_;    // The first cluster that each rank owns, and then the count of all.
  std::vector<Index> distinct_;  // On ranks, this rank's labels, rising and without noise.
  std::vector<Index> sizes_;
};

}  // namespace

std::vector<Index> cluster_sizes(const Matrix& labels, Index count, const Cluster& ranks) {
  return together(ranks, [&] { return LabelCensus(labels, count, ranks).sizes(); });
}

DbscanClusters without_small_clusters(const DbscanClusters& clusters, Index min_size, const Cluster& ranks) {
  return together(ranks, [&] {
    const LabelCensus census(clusters.labels, clusters.count, ranks);
    const auto is_large = [&](Index size) { return size >= min_size; };
    const std::vector<Index> firsts = rank_offsets(ranks, std::ranges::count_if(census.sizes(), is_large));
    std::vector<Index> renamed = census.sizes();
    for (Index next = firsts[ranks.rank()]; Index & entry : renamed) entry = is_large(entry) ? next++ : noise_label;
    const Matrix labels = census.relabelled(std::move(renamed));

    std::vector<Index> core_rows = clusters.core_rows.to_vector<Index>();
    std::erase_if(core_rows, [own = labels.values<Index>()](Index row) { return own[row] == noise_label; });
    return DbscanClusters{labels.to(clusters.labels.device()),
                          Matrix(std::ssize(core_rows), 1, core_rows).to(clusters.core_rows.device()), firsts.back()};
  });
}

}  // namespace tandem
