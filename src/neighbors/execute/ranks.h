#pragma once

// An index whose points are split in space among ranks.
//
// Median splits of a sample give each rank a region, and every rank knows the box around each one's points. A query
// goes to the rank with the nearest box, and then to those whose boxes can still hold a nearer row. That is the buffer
// tree's search, with ranks for chunks. Keys travel instead of distances, so merging is exact.

#include "neighbors/execute/executor.h"

namespace tandem {

// Every call is collective. A sink gets as many calls on every rank, so it may be collective too.
extern const SearchExecutor ranks_executor;

// Fetches the points that this rank gave from the ranks that hold them, as queries.
Matrix fetch_own_queries(const RankShard& shard);

}  // namespace tandem
