#pragma once

#include "neighbors/state.h"

// All rows within a distance. The queries are embedded.

namespace tandem {

// Room on the CPU for lists of these lengths.
NeighborLists allocate_lists(std::span<const Index> counts, Dtype dtype);

std::vector<Index> count_in_radius(const IndexState& index, const RowSource& queries, double radius,
                                   const SearchOptions& options);
void list_in_radius(const IndexState& index, const RowSource& queries, double radius, const std::vector<Index>& counts,
                    const std::function<void(Index, const NeighborLists&)>& take, const SearchOptions& options);

}  // namespace tandem
