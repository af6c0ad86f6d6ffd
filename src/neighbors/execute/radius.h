#pragma once

// All rows within a distance.

#include "neighbors/execute/lists.h"

namespace tandem {

struct Within : Request {
  double radius;
};

using TakeLists = std::function<void(Index first_query, const NeighborLists&)>;

std::vector<Index> count_in_radius(const Within& within);
void list_in_radius(const Within& within, std::span<const Index> counts, const TakeLists& take);
NeighborLists all_in_radius(const Within& within, std::span<const Index> counts);

}  // namespace tandem
