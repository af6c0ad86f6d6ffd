#pragma once

// All rows within a distance.

#include "neighbors/execute/lists.h"

namespace tandem {

struct RadiusRequest : SearchRequest {
  double radius;
};

using TakeLists = std::function<void(Index first_query, const NeighborLists&)>;

std::vector<Index> run_count(const RadiusRequest& request);
void run_list(const RadiusRequest& request, std::span<const Index> counts, const TakeLists& take);
NeighborLists collect_lists(const RadiusRequest& request, std::span<const Index> counts);

}  // namespace tandem
