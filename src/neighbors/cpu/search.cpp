// The tree walk and brute force on vectors. A vector holds one column of several points or boxes.

#include "core/dispatch.h"
#include "neighbors/cpu/best.h"
#include "neighbors/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbors/cpu/search.cpp"
#include <hwy/foreach_target.h>

#include "core/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {
namespace {

// Offers those of `vectors` vectors of distances that may be among the best.
template <class T, int vectors>
HWY_INLINE void offer_near(Best<T>& best, const Vector<T> (&distances)[vectors], const std::uint32_t* rows) {
  const Vector<T> worst = splat(best.worst());
  Vector<T> least = distances[0];
#pragma GCC unroll 32
  for (int v = 1; v < vectors; ++v) least = hn::Min(least, distances[v]);
  if (hn::AllFalse(Tag<T>(), hn::Le(least, worst))) return;

  T values[vectors * lanes<T>];
  std::uint32_t near = 0;
#pragma GCC unroll 32
  for (int v = 0; v < vectors; ++v) {
    store(distances[v], values + v * lanes<T>);
    near |= bits_of<T>(hn::Le(distances[v], worst)) << v * lanes<T>;
  }
  for (; near != 0; near &= near - 1) best.offer(values[std::countr_zero(near)], rows[std::countr_zero(near)]);
}

template <class T>
class Walker {
 public:
  Walker(const Tree& tree, const SearchBlock& block)
      : cols_(tree.cols),
        first_leaf_(tree.first_leaf),
        leaves_(host_data<T>(tree.leaves)),
        boxes_(host_data<T>(tree.boxes)),
        point_rows_(host_data<std::uint32_t>(tree.point_rows)),
        lowest_rows_(host_data<std::uint32_t>(tree.lowest_rows)),
        queries_(host_data<T>(block.queries)),
        best_(block) {}

  void search(std::span<const std::int32_t> queries) {
    for (std::size_t i = 0; i < queries.size(); ++i) {
      if (i + 1 < queries.size()) __builtin_prefetch(queries_ + queries[i + 1] * cols_);
      query_ = queries_ + queries[i] * cols_;
      best_.start(queries[i]);
      visit_node(0);
      best_.finish();
    }
  }

 private:
  static constexpr int vectors = tree_width / lanes<T>;

  // Takes the children nearest first, for as long as they may hold something better.
  void visit_node(Index node) {
    const T* lows = boxes_ + node * 2 * cols_ * tree_width;
    const T* highs = lows + cols_ * tree_width;
    Vector<T> bounds[vectors];
#pragma GCC unroll 32
    for (Vector<T>& bound : bounds) bound = splat<T>(0);
    for (Index col = 0; col < cols_; ++col, lows += tree_width, highs += tree_width) {
      const Vector<T> query = splat(query_[col]);
#pragma GCC unroll 32
      for (int v = 0; v < vectors; ++v) {
        const Vector<T> gap = query - hn::Min(hn::Max(query, load(lows + v * lanes<T>)), load(highs + v * lanes<T>));
        bounds[v] = fused<T>(gap, gap, bounds[v]);
      }
    }

    while (true) {
      Vector<T> least = bounds[0];
#pragma GCC unroll 32
      for (int v = 1; v < vectors; ++v) least = hn::Min(least, bounds[v]);
      least = hn::MinOfLanes(Tag<T>(), least);
      const T nearest = hn::GetLane(least);
      if (nearest > best_.worst()) return;

      std::uint32_t children = 0;
#pragma GCC unroll 32
      for (int v = 0; v < vectors; ++v) {
        const auto is_nearest = hn::Eq(bounds[v], least);
        children |= bits_of<T>(is_nearest) << v * lanes<T>;
        bounds[v] = hn::IfThenElse(is_nearest, splat(std::numeric_limits<T>::infinity()), bounds[v]);
      }
      for (; children != 0; children &= children - 1) {
        const Index box = node * tree_width + std::countr_zero(children);
        if (nearest >= best_.worst() && !best_.admits(nearest, lowest_rows_[box])) continue;
        box + 1 < first_leaf_ ? visit_node(box + 1) : visit_leaf(box + 1 - first_leaf_);
      }
    }
  }

  HWY_INLINE void visit_leaf(Index leaf) {
    const T* points = leaves_ + leaf * cols_ * tree_width;
    Vector<T> distances[vectors];
#pragma GCC unroll 32
    for (Vector<T>& distance : distances) distance = splat<T>(0);
    for (Index col = 0; col < cols_; ++col, points += tree_width) {
      const Vector<T> query = splat(query_[col]);
#pragma GCC unroll 32
      for (int v = 0; v < vectors; ++v) {
        const Vector<T> gap = query - load(points + v * lanes<T>);
        distances[v] = fused<T>(gap, gap, distances[v]);
      }
    }
    offer_near<T, vectors>(best_, distances, point_rows_ + leaf * tree_width);
  }

  Index cols_;
  Index first_leaf_;
  const T* leaves_;
  const T* boxes_;
  const std::uint32_t* point_rows_;
  const std::uint32_t* lowest_rows_;
  const T* queries_;
  const T* query_ = nullptr;
  Best<T> best_;
};

// A tile of brute force is four queries by two vectors of points, which fills half of AVX2's registers with sums.
constexpr int tile_queries = 4;
constexpr int tile_vectors = 2;

// `queries` is [cols][tile_queries], of which the first best.size() count.
template <class T>
HWY_INLINE void scan_tile(const T* queries, const T* points, const std::uint32_t* rows, Index cols,
                          std::span<Best<T>> best) {
  Vector<T> distances[tile_queries][tile_vectors];
#pragma GCC unroll 4
  for (auto& pair : distances) pair[0] = pair[1] = splat<T>(0);
  for (Index col = 0; col < cols; ++col, points += tree_width, queries += tile_queries) {
    const Vector<T> column[tile_vectors] = {load(points), load(points + lanes<T>)};
#pragma GCC unroll 4
    for (int q = 0; q < tile_queries; ++q) {
#pragma GCC unroll 2
      for (int v = 0; v < tile_vectors; ++v) {
        const Vector<T> gap = splat(queries[q]) - column[v];
        distances[q][v] = fused<T>(gap, gap, distances[q][v]);
      }
    }
  }
#pragma GCC unroll 4
  for (int q = 0; q < tile_queries; ++q) {
    if (q < std::ssize(best)) offer_near<T, tile_vectors>(best[q], distances[q], rows);
  }
}

template <class T>
void scan_as(const Tree& tree, const SearchBlock& block, Index begin, Index end) {
  const Index count = end - begin;
  const Index cols = tree.cols;
  std::vector<Best<T>> best(count, Best<T>(block));
  std::vector<T> tiles(round_up(count, tile_queries) * cols);
  for (Index q = 0; q < count; ++q) {
    best[q].start(begin + q);
    const T* query = host_data<T>(block.queries) + (begin + q) * cols;
    for (Index col = 0; col < cols; ++col) {
      tiles[(q / tile_queries * cols + col) * tile_queries + q % tile_queries] = query[col];
    }
  }

  const T* points = host_data<T>(tree.leaves);
  const auto* rows = host_data<std::uint32_t>(tree.point_rows);
  for (Index leaf = 0; leaf < tree.leaf_count; ++leaf, points += cols * tree_width, rows += tree_width) {
    for (Index q = 0; q < count; q += tile_queries) {
      const std::span<Best<T>> lists(&best[q], std::min<Index>(tile_queries, count - q));
      for (int lane = 0; lane < tree_width; lane += tile_vectors * lanes<T>) {
        scan_tile(&tiles[q * cols], points + lane, rows + lane, cols, lists);
      }
    }
  }
  for (Best<T>& list : best) list.finish();
}

}  // namespace

void walk(const Tree& tree, const SearchBlock& block, std::span<const std::int32_t> queries) {
  with_real_type(tree.leaves.dtype(), [&]<class T>() HWY_ATTR { Walker<T>(tree, block).search(queries); });
}

void scan(const Tree& tree, const SearchBlock& block, Index begin, Index end) {
  with_real_type(tree.leaves.dtype(), [&]<class T>() HWY_ATTR { scan_as<T>(tree, block, begin, end); });
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(walk);
HWY_EXPORT(scan);

void walk_on_cpu(const Tree& tree, const SearchBlock& block, std::span<const std::int32_t> queries) {
  HWY_DYNAMIC_DISPATCH(walk)(tree, block, queries);
}

void scan_on_cpu(const Tree& tree, const SearchBlock& block, Index begin, Index end) {
  HWY_DYNAMIC_DISPATCH(scan)(tree, block, begin, end);
}

}  // namespace tandem
#endif
