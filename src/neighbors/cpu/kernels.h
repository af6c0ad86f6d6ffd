#pragma once

#include <cstdint>
#include <span>

#include "neighbors/backend.h"

namespace tandem {

void build_on_cpu(const Matrix& points, const Tree& tree);

// Each of these is one task's share of a block.
void walk_on_cpu(const Tree& tree, const SearchBlock& block, std::span<const std::int32_t> queries);
void scan_on_cpu(const Tree& tree, const SearchBlock& block, Index begin, Index end);

}  // namespace tandem
