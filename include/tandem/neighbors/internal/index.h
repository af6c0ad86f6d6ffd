#pragma once

#include "tandem/neighbors/index.h"

namespace tandem {

// A rough count of the arithmetic in building an index and searching it, for choose_device().
double search_operations(Index rows, Index cols, Index queries, Index k);

// For lists that will be streamed: throws MemoryError if a sample shows that they need more than `bytes` of `store`.
void require_room_within(const NeighborIndex& index, const RowSource& queries, double radius, std::size_t bytes,
                         std::string_view store, const SearchOptions& options = {});

}  // namespace tandem
