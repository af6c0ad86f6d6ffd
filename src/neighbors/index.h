#pragma once

#include "neighbors/execute/executor.h"
#include "tandem/neighbors/index.h"

namespace tandem {

// NeighborIndex::search(), with its checks, for any sink. Without a sink, the result is made on `result_device`.
Neighbors search_into(const IndexState& index, const RowSource& queries, Index k, const SearchOptions& options,
                      const Device& result_device, const Destination& destination);

}  // namespace tandem
