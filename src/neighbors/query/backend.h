#pragma once

#include <optional>

#include "neighbors/metric/embedding.h"

namespace tandem {

// Embedded queries and room for their results, all on the tree's device.
struct SearchBlock {
  Matrix queries;
  // Places that stay empty get row -1 and an infinite key.
  Neighbors found;
  KernelMetric metric;
  // Only keys up to this count: `limits` (a column) if it is given, and otherwise `limit`.
  double limit = 0;
  Matrix limits = {};
  // Unless it is negative, query i must not find row first_own_row + numbers[i] (int32), or + i without them.
  Index first_own_row = -1;
  Matrix numbers = {};
  bool takes_roots = false;
  // Long work calls this with the count of finished queries, a few times a second. It may throw.
  std::function<void(Index)> on_progress = {};

  // Some of the queries, with their rows of `found` if it has any.
  SearchBlock part(Index begin, Index end) const;
};

// The size for the next piece of work, so that someone who is watching hears a few times a second.
inline Index paced(Index size, double seconds_taken) {
  constexpr double seconds_per_report = 0.4;
  return static_cast<Index>(std::clamp(seconds_per_report / seconds_taken, 1.0, 16.0) * static_cast<double>(size));
}

// Every implementation makes a key from 0, in the order of the columns: by key = fma(gap, gap, key), key + |gap| or
// max(key, |gap|). It bounds a box in the same way. Rounding is monotonic, so a bound never exceeds a key inside.
// In a frame that holds only once the bound is lowered as RotationSlack says.
class SearchBackend {
 public:
  virtual ~SearchBackend() = default;

  // The first row with a NaN, or with a magnitude other than 0 that is below `least` or above `greatest`.
  virtual std::optional<Index> first_row_outside(const Matrix& points, double least, double greatest) const = 0;
  // The CPU calls `on_progress`, which may be empty or throw, with the count of rows that have their place.
  virtual void build(const Matrix& points, const Tree& tree, const std::function<void(Index)>& on_progress) const = 0;
  // `device` is the tree's, with the budget for work space.
  virtual void find_nearest(const Tree& tree, const SearchBlock& block, const Device& device) const = 0;
  // If `found` is empty, writes each query's count of rows within the limit to `places` (int64). Otherwise lists those
  // rows and their keys, in any order, from the query's place up to the next; a last place ends the last list.
  virtual void find_within(const Tree& tree, const SearchBlock& block, const Matrix& offsets,
                           const Device& device) const = 0;
};

const SearchBackend& cpu_search_backend();
const SearchBackend& gpu_search_backend();

inline const SearchBackend& search_backend(const Device& device) {
  return device.is_cpu() ? cpu_search_backend() : gpu_search_backend();
}

// A turned tree must have its frame. Every byte of the tree is defined afterwards, so that saving it gives the same
// file each time.
void build_tree(const Matrix& points, const Tree& tree, const std::function<void(Index)>& on_progress);
// The back end's, with the time added to the profile.
void find_nearest(const Tree& tree, const SearchBlock& block, const Device& device);

// What a back end needs for each query in a block.
inline std::size_t work_bytes_per_query(const Tree& tree) {
  return 16 + (tree.is_rotated() ? tree.box_cols * size_of(tree.rotation.dtype()) : 0);
}

// Queries are sorted by the leaf they fall in, so that neighbours in time share the cache. This gives the
// number of consecutive leaves that count as one, as a power of two.
inline int home_shift(const Tree& tree, Index queries) {
  const Index most_homes = std::clamp<Index>(queries / 8, 1, 65536);
  int shift = 0;
  while ((tree.leaf_span() >> shift) > most_homes) ++shift;
  return shift;
}

// Brute force on wide rows first estimates each key as |q|^2 + |p|^2 - 2 q.p, with both measured from a centre.
// The estimate is within slack * (|q|^2 + |p|^2) + floor of the key. With u the unit roundoff and d the columns, in
// units of u (|q|^2 + |p|^2): centring moves the true value by 4, the key's own rounding is 2 d + 4, the norms add d,
// the product in any order adds 4 d even if it rounds towards zero, and forming the bounds adds 8. The floor covers
// underflow, flushed or not.
//
// Coarse factors add `coarseness` to the slack. TF32 cuts each by 2^-10, which adds 2^-9. Rounding rows of length R to
// integers moves each by at most 0.51 sqrt(d), which adds less than 1.1 sqrt(d) / R.
struct ShortlistBound {
  ShortlistBound(Index cols, Dtype dtype, double coarseness)
      : slack(static_cast<double>(8 * cols + 32) * (dtype == Dtype::float32 ? 0x1p-24 : 0x1p-53) + coarseness),
        floor(static_cast<double>(8 * cols) * (dtype == Dtype::float32 ? 0x1p-126 : 0x1p-1022)) {}

  static bool suits(const Tree& tree, const SearchBlock& block) {
    // The bound is to first order in d u.
    return block.metric.is_euclidean() && tree.cols >= 32 && tree.cols <= 100'000 && block.queries.rows() >= 8 &&
           tree.rows >= 16 * block.found.indices.cols();
  }

  double slack, floor;
};

}  // namespace tandem
