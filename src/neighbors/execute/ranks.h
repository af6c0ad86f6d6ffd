#pragma once

// An index whose points are split in space among ranks.
//
// Median splits of a sample give each rank a region, and every rank knows the box around each one's points. A query
// goes to the rank with the nearest box, and then to those whose boxes can still hold a nearer row. That is the buffer
// tree's search, with ranks for chunks. Keys travel instead of distances, so merging is exact.

#include "neighbors/execute/radius.h"

namespace tandem {

struct RankShard {
  Cluster cluster;
  std::vector<Index> starts;                // Of the rows that each rank gave.
  std::shared_ptr<const IndexState> local;  // Of the points in this rank's region.
  Matrix rows;                              // The number of each of those among all, rising.
  TopTree regions;
};

std::shared_ptr<const IndexState> build_on_ranks(const RowSource& own_points, const Device& device,
                                                 const IndexOptions& options, const Cluster& cluster);
// The same for points that are already as `space` stores them.
std::shared_ptr<const IndexState> build_stored_on_ranks(Matrix points, const MetricEmbedding& embedding,
                                                        const Device& device, const IndexOptions& options,
                                                        const Cluster& cluster);
// Fetches the points that this rank gave, as queries.
Matrix own_queries(const RankShard& shard);

// A sink gets as many calls on every rank, so it may be collective too.
void search_on_ranks(const NearestRequest& request);
std::vector<Index> count_on_ranks(const RadiusRequest& request);
void list_on_ranks(const RadiusRequest& request, std::span<const Index> counts, const TakeLists& take);

}  // namespace tandem
