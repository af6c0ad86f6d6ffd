#pragma once

// The executors, one of which the builder gives to each index. Each has a source of its own in execute/.

#include "neighbors/execute/executor.h"

namespace tandem {

// Searches a tree that lies on one device, with as many queries at a time as the budget allows. On a GPU, the next
// block is uploaded and the previous one's results are downloaded while a block is searched.
extern const SearchExecutor one_device_executor;

// Searches a buffer k-d tree (Gieseke et al. 2014), for points that do not fit the device.
//
// The points are cut into chunks, each a Tree on the host. A query waits in the buffer of its nearest chunk, and then
// in the buffers of the others whose boxes are within its k-th distance. A chunk is copied to the device once for a
// whole buffer, which passes through it in batches. The queries may not fit the device either, so the host holds the
// buffers and the TopTree that fills them. Its boxes come from the chunks' roots, so a chunk is never rotated.
extern const SearchExecutor out_of_core_executor;

struct BufferSizes {
  Index buffer_queries, batch_queries;
  std::size_t device_bytes;
};
BufferSizes buffer_sizes(const IndexState& index, const Question& question);

// Searches an index that has a replica on each device. A device takes the next block of queries whenever it is free.
extern const SearchExecutor several_devices_executor;

// Searches an index whose points are split in space among ranks. Every call is collective. A sink gets as many calls on
// every rank, so it may be collective too.
//
// Median splits of a sample give each rank a region, and every rank knows the box around each one's points. A query
// goes to the rank with the nearest box, and then to those whose boxes can still hold a nearer row. That is the buffer
// tree's search, with ranks for chunks. Keys travel instead of distances, so merging is exact.
extern const SearchExecutor ranks_executor;

// Takes a row for each point that this rank holds, and gives one for each point that it gave. It is collective.
Matrix return_to_givers(const RankShard& shard, const Matrix& held);

}  // namespace tandem
