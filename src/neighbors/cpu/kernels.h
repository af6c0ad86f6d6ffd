#pragma once

#include <cstdint>
#include <span>

#include "neighbors/backend.h"

namespace tandem {

void build_on_cpu(const Matrix& points, const Tree& tree);

// Each of these is one task's share of a block. With `places`, a walk is for SearchBackend::find_within.
void walk_on_cpu(const Tree& tree, const SearchBlock& block, std::span<const std::int32_t> queries, Index* places);
// These two are for Euclidean brute force.
void scan_on_cpu(const Tree& tree, const SearchBlock& block, Index begin, Index end);
void shortlist_on_cpu(const Tree& tree, const SearchBlock& block, Index begin, Index end);

// bounds[query][32 * node + child], for nodes laid out as a Tree's are.
void bound_boxes_on_cpu(const Matrix& boxes, const Ruler& ruler, const Matrix& queries, const Matrix& bounds);

}  // namespace tandem
