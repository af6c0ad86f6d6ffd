#pragma once

// The buffer k-d tree (Gieseke et al. 2014), for points that do not fit the device.
//
// The points are cut into chunks, each a Tree on the host. A query waits in the buffer of its nearest chunk, and then
// in the buffers of the others whose boxes are within its k-th distance. A chunk is copied to the device once for a
// whole buffer, which passes through it in batches. The queries may not fit the device either, so the host holds the
// buffers and the TopTree that fills them. Its boxes come from the chunks' roots, so a chunk is never rotated.

#include "neighbors/execute/executor.h"

namespace tandem {

extern const SearchExecutor out_of_core_executor;

struct BufferSizes {
  Index buffer_queries, batch_queries;
  std::size_t device_bytes;
};
BufferSizes buffer_sizes(const IndexState& index, Index k);

}  // namespace tandem
