#pragma once

#include <mutex>

#include "neighbors/metric/embedding.h"

namespace tandem {

struct RankShard;

// Of some finite magnitudes other than 0, in the units that they were given in.
struct Extremes {
  double least = std::numeric_limits<double>::infinity();
  double greatest = 0;

  void include(const Extremes& other) {
    least = std::min(least, other.least);
    greatest = std::max(greatest, other.greatest);
  }
};

struct NeighborIndex::State {
  IndexOptions options;
  std::string reason;
  MetricEmbedding embedding;
  Device device;
  Index rows = 0;
  // One tree on the device, or a buffer tree's chunks on the host, whose rows are numbered among all.
  std::vector<Tree> trees = {};
  TopTree top = {};
  KernelMetric metric = embedding.kernel_metric(device);
  // For a list of devices, a copy on each. The trees above are the first copy's.
  std::vector<std::shared_ptr<const State>> replicas = {};
  // For several ranks. `rows` counts those of all, and the trees are this rank's.
  std::shared_ptr<const RankShard> shard = {};
  // A copy with another power of two, once some queries have needed it.
  struct Rescaled {
    std::mutex mutex;
    std::shared_ptr<const State> index;
    std::optional<Extremes> rows;  // Of this index's own.
  };
  std::shared_ptr<Rescaled> rescaled = std::make_shared<Rescaled>();

  // Throws FileError if the points lie in a mapped file that has changed since it was opened.
  void require_unchanged() const;
  Cluster cluster() const;
  Index given_rows() const;  // By this rank.
  bool is_buffered() const { return options.algorithm == NeighborAlgorithm::buffer_kd_tree; }
  // Whether queries on the device can be searched without passing through the host.
  bool is_device_resident() const { return embedding.is_plain() && !is_buffered() && replicas.empty() && !shard; }
};

using IndexState = NeighborIndex::State;

// Chooses the algorithm and builds. `points` are already as `space` stores them.
std::shared_ptr<const IndexState> build_index(const RowSource& points, const MetricEmbedding& embedding,
                                              const Device& device, IndexOptions options);
// The same index on one other device. If it does not fit there, it becomes a buffer tree.
std::shared_ptr<const IndexState> placed_on(const std::shared_ptr<const IndexState>& index, const Device& device);
// Whether a tree of this many rows leaves the device room to search it.
bool tree_fits(const MetricEmbedding& embedding, Index rows, bool is_split, const Device& device,
               std::size_t extra_bytes);

// For choices that affect only speed: Euclidean distances by brute force, with no care for underflow.
Matrix rough_distances(const Matrix& points, const Matrix& queries, Index k, const SearchOptions& options = {});

// Queries that one index has embedded already.
class OwnRows : public RowSource {
 public:
  explicit OwnRows(std::shared_ptr<const IndexState> state) : state_(std::move(state)) {}

  Index cols() const override { return state_->embedding.cols(); }
  Dtype dtype() const override { return state_->embedding.dtype(); }
  bool belongs_to(const IndexState& state) const { return &state == state_.get(); }

 protected:
  std::shared_ptr<const IndexState> state_;
};

// An index's stored points in the order of their rows, on the CPU.
class StoredRows final : public OwnRows {
 public:
  StoredRows(std::shared_ptr<const IndexState> state, RowRole role);

  Index rows() const override { return state_->rows; }
  Matrix read(Index begin, Index end) const override;

 private:
  RowRole role_;
  std::vector<Matrix> leaves_;
  std::vector<Index> first_places_;    // Of each tree, as if they lay end to end.
  std::vector<std::uint32_t> places_;  // Of each row.
};

}  // namespace tandem
