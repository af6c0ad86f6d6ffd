#pragma once

// An index on several devices. Each has a copy, and takes the next block of queries whenever it comes free.

#include "neighbors/execute/radius.h"

namespace tandem {

// The one that builds.
Device builder_among(const Device& list);
std::shared_ptr<const IndexState> with_replicas(const std::shared_ptr<const IndexState>& built, const Device& list);

void search_on_devices(const NearestRequest& request);
std::vector<Index> count_on_devices(const RadiusRequest& request);
void list_on_devices(const RadiusRequest& request, std::span<const Index> counts, const TakeLists& take);

}  // namespace tandem
