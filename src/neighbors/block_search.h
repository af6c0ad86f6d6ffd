#pragma once

#include "neighbors/backend.h"

namespace tandem {

// Throws DataError unless every squared distance among such points is finite.
void require_searchable(const Matrix& points, Index first_row, std::string_view what);

Neighbors allocate_neighbors(Index queries, Index k, Dtype dtype, const Device& device);

// Results go to the sink if there is one, and otherwise to `whole`, on the CPU or the tree's device.
struct Destination {
  Neighbors whole = {};
  RowSink* sink = nullptr;
};

// Searches as many queries at a time as the budget allows. On a GPU, while one block is searched the one
// before it comes down and the one after it goes up.
void search_in_blocks(const Tree& tree, const RowSource& queries, Index k, const SearchOptions& options,
                      const Destination& destination);

}  // namespace tandem
