#pragma once

#include "neighbors/query/backend.h"

namespace tandem {

// Whether the budget holds the points' 16-bit copy, and the lists of some queries beside it.
bool filter_fits(const Tree& tree, const SearchBlock& block, const Device& device);

// Searches as query/filter.h describes. `order` has the queries' numbers, sorted by home. Those with more ties than a
// list holds are handed to walk(their numbers).
void filter_on_gpu(const Tree& tree, const SearchBlock& block, const Matrix& order, const Device& device,
                   const std::function<void(const Matrix&)>& walk);

}  // namespace tandem
