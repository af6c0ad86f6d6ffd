#pragma once

#include <cstdint>
#include <span>

#include "neighbors/cpu/task_progress.h"
#include "neighbors/query/backend.h"

namespace tandem {

void build_on_cpu(const Matrix& points, const Tree& tree, TaskProgress& progress);
// For `count` rows of the tree's dtype.
void rotate_on_cpu(const Tree& tree, const void* points, Index count, void* rotated);

// Each of these is one task's share of a block. With `places`, a walk is for SearchBackend::find_within.
void walk_on_cpu(const Tree& tree, const SearchBlock& block, std::span<const std::int32_t> queries, Index* offsets);
// These two are for Euclidean brute force. A share can take seconds, so they pass the lookout on the way.
void scan_on_cpu(const Tree& tree, const SearchBlock& block, Index begin, Index end, TaskProgress& progress);
constexpr Index shortlist_tile_queries = 5;
void shortlist_on_cpu(const Tree& tree, const SearchBlock& block, Index begin, Index end, TaskProgress& progress);

// Sets marks[query][chunk / 32]: a bit for the nearest chunk if `worst` is empty, and otherwise for every chunk that may
// hold a row before the query's entry there.
void mask_chunks_on_cpu(const TopTree& top, const KernelMetric& metric, const Matrix& queries, const Neighbors& worst,
                        const Matrix& masks);

}  // namespace tandem
