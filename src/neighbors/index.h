#pragma once

#include "neighbors/execute/executor.h"
#include "tandem/neighbors/index.h"

namespace tandem {

// NeighborIndex::search(), with its checks, for any sink. Without a sink, the result is made on `result_device`.
Neighbors search_into(const IndexState& index, const RowSource& queries, Index k, const SearchOptions& options,
                      const Device& result_device, const Destination& destination);

// Throws MemoryError if a random sample of the queries shows that their lists need more than `room` bytes. The chance
// that it refuses lists that fit is below 1e-6. Collective.
void refuse_lists_beyond(const RadiusRequest& request, std::size_t room, std::string_view store);

}  // namespace tandem
