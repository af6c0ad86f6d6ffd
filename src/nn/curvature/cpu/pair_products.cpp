// The pairs are multiplied straight into the layouts that the register tiles read, so nothing is packed.

#include "nn/curvature/cpu/pair_products.h"

#include "core/dispatch.h"
#include "matrix/matrix.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/curvature/cpu/pair_products.cpp"
#include <hwy/foreach_target.h>

#include "matrix/cpu/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {
namespace {

// The number of rows in a step. A step's panel of inputs stays in the L1 cache, and its deltas in the L2 cache.
constexpr Index depth = 96;

// Multiplies the pairs of deltas into products[pair][row]. `columns` is work space for the deltas as [column][row].
template <class T>
void multiply_deltas(const PairTile& tile, const T* rows, Index count, T* columns, T* products) {
  const Index width = tile.features.cols();
  const auto transpose_columns = [&](Index first, Index stride) {
    for (Index col = first; col < first + tile.outputs * stride; ++col) {
      for (Index row = 0; row < count; ++row) columns[col * depth + row] = rows[row * width + col];
    }
  };
  transpose_columns(tile.first_deltas.first, tile.output_strides.first);
  if (tile.first_deltas.second != tile.first_deltas.first)
    transpose_columns(tile.first_deltas.second, tile.output_strides.second);
  for (const ColumnPair& pair : tile.deltas) {
    for (Index row = 0; row < depth; row += lanes<T>, products += lanes<T>) {
      Vector<T> sum = splat<T>(0);
      for (Index output = 0; output < tile.outputs; ++output) {
        sum = hn::MulAdd(load(columns + (pair.first + output * tile.output_strides.first) * depth + row),
                         load(columns + (pair.second + output * tile.output_strides.second) * depth + row), sum);
      }
      store(sum, products);
    }
  }
}

// Fills panel[row][pair]. Pairs that share their first feature go as vectors, whose excess the next ones overwrite.
template <class T>
void multiply_inputs(std::span<const ColumnPair> pairs, const T* rows, Index count, Index width, T* panel,
                     Index pitch) {
  for (Index at = 0; at < std::ssize(pairs);) {
    const ColumnPair pair = pairs[at];
    for (Index row = 0; row < count; ++row) {
      store(splat(rows[row * width + pair.first]) * load(rows + row * width + pair.second), panel + row * pitch + at);
    }
    const Index end = std::min<Index>(at + lanes<T>, std::ssize(pairs));
    while (at < end && pairs[at].first == pair.first) ++at;
  }
}

template <class T>
void sum_tile_as(const PairTile& tile) {
  constexpr Index span = Index{tile_vectors} * lanes<T>;
  constexpr Index pitch = span + lanes<T>;
  static_assert(pairs_per_panel % span == 0 && depth % lanes<T> == 0);
  HWY_ALIGN T panel[depth * pitch] = {};
  std::vector<T> columns(depth * tile.features.cols());
  std::vector<T> deltas(depth * tile.deltas.size());
  for (Index first = 0; first < tile.features.rows(); first += depth) {
    const Index count = std::min(depth, tile.features.rows() - first);
    const T* rows = host_data<T>(tile.features) + first * tile.features.cols();
    multiply_deltas(tile, rows, count, columns.data(), deltas.data());
    for (Index left = 0; left < std::ssize(tile.inputs); left += span) {
      multiply_inputs(tile.inputs.subspan(left, std::min(span, std::ssize(tile.inputs) - left)), rows, count,
                      tile.features.cols(), panel, pitch);
      T* const sums = host_data<T>(tile.sums) + left / pairs_per_panel * tile.panel_stride + left % pairs_per_panel;
      multiply_panel<T>({deltas.data(), depth, 1}, std::ssize(tile.deltas), count, panel, pitch,
                        [&](Index row, int v, Vector<T> part) HWY_ATTR {
                          T* const sum = sums + row * pairs_per_panel + v * lanes<T>;
                          store(load(sum) + part, sum);
                        });
    }
  }
}

}  // namespace

void sum_tile(const PairTile& tile) {
  with_real_type(tile.sums.dtype(), [&]<class T>() HWY_ATTR { sum_tile_as<T>(tile); });
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(sum_tile);

void sum_pair_tile(const PairTile& tile) { HWY_DYNAMIC_DISPATCH(sum_tile)(tile); }

}  // namespace tandem
#endif
