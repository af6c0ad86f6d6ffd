#include "tandem/spatial/hdbscan.h"

#include "core/fail.h"
#include "spatial/hdbscan/state.h"

namespace tandem {

Hdbscan::Hdbscan(const NeighborIndex& index, const HdbscanOptions& options) {
  HdbscanOptions checked = checked_options(options, index.rows());
  const SpanningTree tree = minimum_spanning_tree(
      index, {.min_samples = checked.min_samples.value_or(0), .alpha = checked.alpha, .progress = checked.progress});
  const FlatClusters clusters = flat_clusters(tree, checked);
  checked.progress = {};
  state_ = std::make_shared<const HdbscanState>(HdbscanState{index, checked, tree, clusters});
}

Hdbscan Hdbscan::with_index(const NeighborIndex& copy) const {
  const NeighborIndex& own = index();
  if (copy.rows() != own.rows() || copy.cols() != own.cols() || copy.dtype() != own.dtype() ||
      copy.options().metric != own.options().metric) {
    fail<DataError>("the index is no copy of the one whose rows were clustered");
  }
  HdbscanState state = *state_;
  state.index = copy;
  Hdbscan moved = *this;
  moved.state_ = in_unit_of_index(std::move(state));
  return moved;
}

const NeighborIndex& Hdbscan::index() const { return state_->index; }
const HdbscanOptions& Hdbscan::options() const { return state_->options; }
Index Hdbscan::count() const { return std::ssize(state_->clusters.levels); }
const Memberships& Hdbscan::memberships() const { return state_->clusters.memberships; }
const SpanningTree& Hdbscan::spanning_tree() const { return state_->tree; }

}  // namespace tandem
