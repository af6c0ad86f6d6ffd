#pragma once

#include "neighbors/execute/executor.h"

namespace tandem {

// Radius searches with one device. The same code serves a tree on the device and a buffer tree's chunks.
std::vector<Index> count_in_trees(const RadiusRequest& request);
void list_in_trees(const RadiusRequest& request, std::span<const Index> counts, const TakeLists& take);

}  // namespace tandem
