#pragma once

#include "neighbors/space.h"

namespace tandem {

struct NeighborIndex::State {
  IndexOptions options;
  std::string reason;
  Space space;
  Device device;
  Index rows = 0;
  // One tree on the device, or a buffer tree's chunks on the host, whose rows are numbered among all.
  std::vector<Tree> trees = {};
  TopTree top = {};
  Ruler ruler = space.ruler(device);

  bool is_buffered() const { return options.algorithm == NeighborAlgorithm::buffer_kd_tree; }
  // Whether queries on the device can be searched without passing through the host.
  bool is_self_contained() const { return space.is_plain() && !is_buffered(); }
};

using IndexState = NeighborIndex::State;

// Chooses the algorithm and builds. `points` are already embedded in `space`.
std::shared_ptr<const IndexState> build_index(const RowSource& points, const Space& space, const Device& device,
                                              IndexOptions options);
// Whether a tree of this many rows leaves the device room to search it.
bool fits(const Space& space, Index rows, bool is_split, const Device& device, std::size_t extra_bytes);

// An index's stored points in the order of their rows, on the CPU.
class StoredRows final : public RowSource {
 public:
  StoredRows(std::shared_ptr<const IndexState> state, Side side);

  Index rows() const override { return state_->rows; }
  Index cols() const override { return state_->space.cols(); }
  Dtype dtype() const override { return state_->space.dtype(); }
  Matrix read(Index begin, Index end) const override;
  bool belongs_to(const IndexState& state) const { return &state == state_.get(); }

 private:
  std::shared_ptr<const IndexState> state_;
  Side side_;
  std::vector<Matrix> leaves_;
  std::vector<Index> first_places_;    // Of each tree, as if they lay end to end.
  std::vector<std::uint32_t> places_;  // Of each row.
};

}  // namespace tandem
