#pragma once

#include "neighbors/cpu/task_progress.h"
#include "neighbors/query/backend.h"

namespace tandem {

// Each kind of key gets code of its own, so that no search pays for the tests of a more general kind.
enum class KeyKind : std::uint8_t { euclidean, without_codes, with_codes };

template <class Body>
void with_key_kind(const KernelMetric& metric, const Body& body) {
  if (metric.is_euclidean()) return body.template operator()<KeyKind::euclidean>();
  if (metric.has_codes) return body.template operator()<KeyKind::with_codes>();
  body.template operator()<KeyKind::without_codes>();
}

template <class T>
T median_of(T a, T b, T c) {
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
}

void build_on_cpu(const Matrix& points, const Tree& tree, const AxisWeights& weights, TaskProgress& progress);
// Rotates `count` points of the tree's dtype, as rotation.h describes.
void rotate_on_cpu(const Tree& tree, const void* points, Index count, void* rotated);

// Each search below does one task's share of a block.
void walk_on_cpu(const Tree& tree, const SearchBlock& block, QueryNumbers queries);
// A share of the next two can take seconds, so they report progress on the way. The scan is Euclidean.
void scan_on_cpu(const Tree& tree, const SearchBlock& block, Index begin, Index end, TaskProgress& progress);
void filter_on_cpu(const Tree& tree, const SearchBlock& block, QueryNumbers queries, TaskProgress& progress);

// As in SearchBackend.
void measure_to_anchors_on_cpu(const OwnPoints& points, const Matrix& keys);
void find_crowded_on_cpu(const OwnPoints& points, double limit, Index enough, const Matrix& flags);

// Sets masks[query][chunk / 32]: a bit for the nearest chunk if `worst` is empty, and otherwise for every chunk that
// may hold a row before the query's entry of `worst`.
void mask_chunks_on_cpu(const TopTree& top, const KernelMetric& metric, const Matrix& queries, const Neighbors& worst,
                        const Matrix& masks);

}  // namespace tandem
