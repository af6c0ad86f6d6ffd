#pragma once

// The filtered search, for Euclidean rows of many columns, among which a walk would meet most leaves.
//
// The tree is taken a *tile* at a time: the 1,024 rows under one of its lowest nodes. A query meets its own tile first,
// which gives it a bound on its k-th key, and then each tile whose box is within that bound. The queries that meet a
// tile are multiplied by its rows in 16 bits, which gives a lower bound on each key. Only the *survivors*, the rows that
// this does not rule out, get an exact key.
//
// Both sides of the product are measured from the tile's centre. The error of a product grows with the lengths of its
// factors, so it then depends neither on the origin nor on other clusters. The centre is Tukey's ninther of nine evenly
// spaced rows, since a few wild cells would move a mean.

#include <cmath>

#include "neighbors/tree/tree.h"

namespace tandem {

constexpr Index tile_rows = Index{tree_width} * tree_width;
// A GPU multiplies this many columns at a time.
constexpr Index filter_step = 16;
// A buffer tree's chunks are filtered from this many columns, and walked below it.
constexpr Index fewest_filtered_chunk_cols = 24;

// FilterBound holds to first order in the columns times the roundoff.
constexpr Index most_filtered_cols = 65536;

// With fewer rows or columns a scan is as fast.
constexpr bool suits_filter(Index rows, Index cols) {
  return rows > 128 && cols >= 8 && rows * cols >= 32768 && cols <= most_filtered_cols;
}

// What a GPU holds for the points during a search: their 16-bit copy, their lengths and the tiles' centres.
inline std::size_t packed_bytes(Index rows, Index cols, Dtype dtype) {
  const auto real = static_cast<Index>(size_of(dtype));
  return ceil_div(rows, tile_rows) * (tile_rows * (2 * round_up(cols, filter_step) + 8 + real) + (2 * cols + 1) * real);
}

// Let x and y be a query and a point less the centre, as rounded, and let s be their product in 16 bits. Their key is
// within slack (|x|^2 + |y|^2) + 2 coarseness |x| |y| + floor of |x|^2 + |y|^2 - 2 s.
//
// With d columns and unit roundoff u, in units of u (|x|^2 + |y|^2): centring moves the true value by 4, the key's own
// rounding is 2 d + 4, the squared lengths add d, and forming the bound adds less than 16. The floor covers underflow,
// flushed or not.
//
// The product's error is a multiple of |x| |y| and not of the squares. One far-off cell in a query therefore blurs its
// keys no more than it spreads them.
struct FilterBound {
  // Rows of this length, rounded to integers, can overflow neither 16 bits nor a 32-bit sum of products.
  static constexpr double integer_length = 32000;

  // Rounding moves a row by at most 0.51 sqrt(d), and the sums are exact.
  static FilterBound for_integers(Index cols, Dtype dtype) {
    return {cols, dtype, 0, 1.1 * std::sqrt(static_cast<double>(cols)) / integer_length};
  }
  // Rounding moves each factor by 2^-11, and the sums add 4 d float32 roundoffs even if they are rounded towards zero.
  // The bound is formed in float32 whatever the dtype.
  static FilterBound for_halves(Index cols, Dtype dtype) {
    const double single = unit_roundoff(Dtype::float32);
    return {cols, dtype, 32 * single, 0x1.04p-10 + static_cast<double>(4 * cols + 64) * single};
  }

  double slack, coarseness, floor;

 private:
  FilterBound(Index cols, Dtype dtype, double more_slack, double coarseness)
      : slack(static_cast<double>(4 * cols + 32) * unit_roundoff(dtype) + more_slack),
        coarseness(coarseness),
        floor(static_cast<double>(8 * cols) * least_normal(dtype)) {}
};

}  // namespace tandem
