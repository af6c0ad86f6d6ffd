#pragma once

// The buffer k-d tree (Gieseke et al. 2014), for points that do not fit the device.
//
// The points are cut into chunks, each a Tree on the host. A query waits in the buffer of its nearest chunk, and then
// in those of the others whose boxes are within its k-th distance. A chunk is copied to the device once for a whole
// buffer, which passes through it in batches. The queries may not fit the device either, so the buffers and the boxes
// that fill them are the host's. Those boxes come from the chunks' roots, so a chunk has no frame.

#include "device/runtime/runtime.h"
#include "neighbors/execute/buffers.h"
#include "neighbors/execute/executor.h"

namespace tandem {

// Fills the state's trees and top tree.
void build_buffer_tree(const RowSource& points, IndexState& state, const ProgressCallback& progress);
TopTree top_tree_of(const std::vector<Tree>& chunks);

struct BufferSizes {
  Index buffer_queries, batch_queries;
  std::size_t device_bytes;
};
BufferSizes buffer_sizes(const IndexState& index, Index k);

void search_buffer_tree(const NearestRequest& request);

// Brings an index's trees to its device. Two take turns there, so one is copied while the other is searched.
class ChunkWindow {
 public:
  explicit ChunkWindow(const IndexState& index);
  // Valid until the second call after this one.
  Tree open(std::size_t chunk);

 private:
  struct Slot {
    std::vector<Matrix> arrays;
    Event last_used;
  };
  const IndexState& index_;
  std::array<Slot, 2> slots_;
};

}  // namespace tandem
