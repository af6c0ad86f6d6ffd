#pragma once

#include <mutex>

#include "neighbors/metric/magnitudes.h"
#include "neighbors/query/filter.h"
#include "tandem/cluster/cluster.h"

namespace tandem {

class Placement;
struct IndexState;
struct SearchExecutor;
using SharedIndex = std::shared_ptr<const IndexState>;

// This rank's part of an index that is split among ranks, as execute.h describes.
struct RankShard {
  Cluster cluster;
  std::vector<Index> starts;  // The number of the first row that each rank gave, and then the count of all.
  SharedIndex local;          // An index of the points in this rank's region.
  Matrix rows;                // The global row number of each of those points, rising.
  TopTree regions;

  Index first_given_row() const { return starts[cluster.rank()]; }
};

// What a NeighborIndex holds. It does not change once it is built, apart from `rescaled` and `placement`.
struct IndexState {
  IndexOptions options;
  std::string reason;  // Why the algorithm was chosen.
  MetricEmbedding embedding;
  Device device;
  Index rows = 0;
  // One tree on the device, or a buffer tree's chunks on the host, whose rows are numbered across all chunks.
  std::vector<Tree> trees = {};
  TopTree top = {};
  KernelMetric metric = embedding.kernel_metric(device);
  const SearchExecutor* executor = nullptr;
  // For a list of devices, a copy on each. `trees` are then the first copy's.
  std::vector<SharedIndex> replicas = {};
  // For several ranks. `rows` then counts the rows of all ranks, and `trees` are this rank's.
  std::shared_ptr<const RankShard> shard = {};
  // A copy at another power of two, once some queries have needed one.
  struct Rescaled {
    std::mutex mutex;
    SharedIndex index;
    std::optional<Extremes> rows;  // The range of the original's points.
  };
  std::shared_ptr<Rescaled> rescaled = std::make_shared<Rescaled>();
  // For the device "auto": what chooses a device for each call. See index/placement.h.
  std::shared_ptr<Placement> placement = {};

  Index stored_cols() const { return embedding.cols(); }
  Dtype dtype() const { return embedding.dtype(); }
  Cluster cluster() const { return shard ? shard->cluster : Cluster(); }
  // The number of rows that this rank gave.
  Index given_rows() const { return shard ? shard->starts[cluster().rank() + 1] - shard->first_given_row() : rows; }
  const Tree& largest_tree() const { return *std::ranges::max_element(trees, {}, &Tree::rows); }
  std::size_t split_tree_bytes(Index count) const { return Tree::bytes_for(count, stored_cols(), dtype(), true); }
  bool is_buffered() const { return options.algorithm == NeighborAlgorithm::buffer_kd_tree; }
  // Whether the nearest rows are found as filter.h describes, rather than by a walk or a scan.
  bool is_filtered() const;
  // The part of `available` bytes that queries and their results may take. The rest is the filter's.
  std::size_t room_for_queries(std::size_t available) const;
  // Whether there is one tree, on the device, so that queries and answers need not pass through the host.
  bool is_device_resident() const { return !is_buffered() && replicas.empty() && !shard; }
  // Throws FileError if the points lie in a mapped file that has changed since it was opened.
  void require_unchanged() const;
};

// An index's stored points in the order of their rows, on the CPU. The index must outlive this source.
class StoredRows final : public RowSource {
 public:
  StoredRows(const IndexState& index, RowRole role);

  Index rows() const override { return index_.rows; }
  Index cols() const override { return index_.stored_cols(); }
  Dtype dtype() const override { return index_.dtype(); }
  Matrix read(Index begin, Index end) const override;

 private:
  const IndexState& index_;
  RowRole role_;
  std::vector<Matrix> leaves_;
  // A place is a position in the leaves of all trees, laid end to end.
  std::vector<Index> first_places_;    // [tree]
  std::vector<std::uint32_t> places_;  // [row]
};

}  // namespace tandem
