#pragma once

#include <optional>

#include "neighbors/tree.h"
#include "tandem/neighbors/index.h"

namespace tandem {

// Checked queries and room for their results, all on the tree's device.
struct SearchBlock {
  Matrix queries;
  Neighbors found;
  // The row that the first query must not find, followed by the next for each query; or negative.
  Index first_own_row = -1;
};

// Every implementation computes a squared distance as sum = fma(gap, gap, sum) from 0, in the order of the
// columns, and bounds a box in the same way. Rounding is monotonic, so a bound never exceeds a distance.
class SearchBackend {
 public:
  virtual ~SearchBackend() = default;

  // The first row with a NaN or a magnitude above `limit`.
  virtual std::optional<Index> first_row_beyond(const Matrix& points, double limit) const = 0;
  virtual void build(const Matrix& points, const Tree& tree) const = 0;
  virtual void walk(const Tree& tree, const SearchBlock& block) const = 0;
  virtual void scan(const Tree& tree, const SearchBlock& block) const = 0;
};

const SearchBackend& cpu_search_backend();
const SearchBackend& gpu_search_backend();

inline const SearchBackend& search_backend(const Device& device) {
  return device.is_cpu() ? cpu_search_backend() : gpu_search_backend();
}

// What a back end may allocate for each query in a block.
constexpr std::size_t work_bytes_per_query = 16;

// Queries are sorted by the leaf they fall in, so that neighbours in time share the cache. This gives the
// number of consecutive leaves that count as one, as a power of two.
inline int home_shift(const Tree& tree, Index queries) {
  const Index most_homes = std::clamp<Index>(queries / 8, 1, 65536);
  int shift = 0;
  while ((tree.leaf_span() >> shift) > most_homes) ++shift;
  return shift;
}

}  // namespace tandem
