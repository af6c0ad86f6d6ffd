// Rules rows out by products of 16-bit integers, which vectors multiply twice as fast as float32. FilterBound, in
// query/filter.h, bounds their error. Include this file after <hwy/foreach_target.h>.

#if defined(TANDEM_NEIGHBORS_CPU_SCREEN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_NEIGHBORS_CPU_SCREEN_INL_H
#undef TANDEM_NEIGHBORS_CPU_SCREEN_INL_H
#else
#define TANDEM_NEIGHBORS_CPU_SCREEN_INL_H
#endif

#include <hwy/aligned_allocator.h>

#include <cstring>
#include <span>

#include "core/simd-inl.h"
#include "matrix/matrix.h"
#include "neighbors/cpu/kernels.h"
#include "neighbors/query/filter.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

// Sums, in each lane, the products of pairs.
class PairProducts {
 public:
  using Pairs = Vector<std::int32_t>;

  HWY_INLINE PairProducts() : sums_(splat<std::int32_t>(0)), spare_(sums_) {}

#if HWY_TARGET == HWY_SCALAR
  HWY_INLINE void add(Pairs a, Pairs b) {
    const auto low = [](Pairs pairs) HWY_ATTR { return hn::ShiftRight<16>(hn::ShiftLeft<16>(pairs)); };
    sums_ = sums_ + low(a) * low(b) + hn::ShiftRight<16>(a) * hn::ShiftRight<16>(b);
  }
#else
  HWY_INLINE void add(Pairs a, Pairs b) {
    const hn::Repartition<std::int16_t, Tag<std::int32_t>> halves;
    sums_ = hn::ReorderWidenMulAccumulate(Tag<std::int32_t>(), hn::BitCast(halves, a), hn::BitCast(halves, b), sums_,
                                          spare_);
  }
#endif
  HWY_INLINE Pairs total() const { return hn::RearrangeToOddPlusEven(sums_, spare_); }

 private:
  Pairs sums_, spare_;
};

// Holds a packet's queries and one leaf, each row as whole multiples of a step of its own.
template <class T>
class Screen {
 public:
  // With two vectors of points, the sums of this many queries fill AVX2's registers.
  static constexpr int queries_at_once = 5;

  Screen(const Tree& tree, Index queries)
      : tree_(tree),
        cols_(tree.cols),
        pairs_(ceil_div(cols_, 2)),
        pitch_(round_up(cols_, 16)),
        bound_(FilterBound::for_integers(cols_, dtype_of<T>)),
        center_(cols_),
        centered_(pitch_),
        queries_(queries),
        survivors_(queries + queries_at_once),
        query_steps_(queries * pitch_),
        point_pairs_(hwy::AllocateAligned<std::int32_t>(tree_width * pairs_)) {}

  void center_on(Index tile) {
    const Index count = std::min(tile_rows, tree_.rows - tile * tile_rows);
    const T* points[9];
    for (Index i = 0; i < 9; ++i) {
      const Index place = tile * tile_rows + (2 * i + 1) * count / 18;
      points[i] = leaf_at(place / tree_width) + place % tree_width;
    }
    for (Index col = 0, at = 0; col < cols_; ++col, at += tree_width) {
      const auto third = [&](int i) { return median_of(points[i][at], points[i + 3][at], points[i + 6][at]); };
      center_[col] = median_of(third(0), third(1), third(2));
    }
  }

  void round_query(Index number, const T* HWY_RESTRICT query) {
    T* HWY_RESTRICT const centered = centered_.data();
    const T* HWY_RESTRICT const center = center_.data();
    for (Index col = 0; col < cols_; ++col) centered[col] = query[col] - center[col];
    Vector<T> squares = splat<T>(0);
    for (Index col = 0; col < pitch_; col += lanes<T>) {
      squares = hn::MulAdd(load(centered + col), load(centered + col), squares);
    }
    const T square = sum_of<T>(squares);
    const T step = step_for(square);
    queries_[number] = {shrunk(square) - static_cast<T>(bound_.floor), 2 * step};
    std::uint16_t* HWY_RESTRICT const steps = &query_steps_[number * pitch_];
    const T scale = 1 / step;
    for (Index col = 0; col < pitch_; ++col) steps[col] = static_cast<std::uint16_t>(rounded(centered[col] * scale));
  }

  // An absent point gets a bound that is infinite or NaN, and so is never within a limit.
  void round_leaf(Index leaf) {
    const T* HWY_RESTRICT const points = leaf_at(leaf);
    const auto centered = [&](int lane, Index col) { return points[col * tree_width + lane] - center_[col]; };
    Vector<T> squares[tree_width / lanes<T>];
    for (Vector<T>& square : squares) square = splat<T>(0);
    for (Index col = 0; col < cols_; ++col) {
#pragma GCC unroll 8
      for (int v = 0; v < tree_width / lanes<T>; ++v) {
        const Vector<T> value = load(points + col * tree_width + v * lanes<T>) - splat(center_[col]);
        squares[v] = hn::MulAdd(value, value, squares[v]);
      }
    }
    for (int v = 0; v < tree_width / lanes<T>; ++v) store(squares[v], point_parts_ + v * lanes<T>);
    const auto margin = static_cast<T>(bound_.coarseness * FilterBound::integer_length * FilterBound::integer_length);
    T scales[tree_width];
    for (int lane = 0; lane < tree_width; ++lane) {
      point_steps_[lane] = step_for(point_parts_[lane]);
      point_parts_[lane] = shrunk(point_parts_[lane]);
      point_margins_[lane] = point_steps_[lane] * margin;
      scales[lane] = 1 / point_steps_[lane];
    }
    for (Index pair = 0; pair < pairs_; ++pair) {
      // The queries have a 0 after an odd number of columns, so any value will do there.
      const Index second = std::min(2 * pair + 1, cols_ - 1);
      for (int first = 0; first < tree_width; first += width) {
        std::int32_t* HWY_RESTRICT const pairs = &point_pairs_[first * pairs_ + pair * width];
#pragma GCC unroll 1
        for (int lane = first; lane < first + width; ++lane) {
          pairs[lane - first] = static_cast<std::int32_t>(rounded(centered(lane, 2 * pair) * scales[lane]) |
                                                          rounded(centered(lane, second) * scales[lane]) << 16);
        }
      }
    }
  }

  // Entry i is not 0 if the leaf may hold a key within limits[q] of query q = packet[i]. The packet must be followed by
  // queries_at_once more entries, such as repeats.
  const std::uint32_t* survivors(std::span<const std::int32_t> packet, const T* limits) {
    std::fill_n(survivors_.begin(), packet.size(), 0);
    // The points of one product stay in the L1 cache while the queries pass.
    for (int first = 0; first < tree_width; first += width) {
      for (std::size_t i = 0; i < packet.size(); i += queries_at_once) {
        const std::int32_t* const numbers = packet.data() + i;
        alignas(64) std::int32_t products[queries_at_once][width];
        multiply(numbers, first, products);
#pragma GCC unroll 8
        for (int q = 0; q < queries_at_once; ++q) {
          survivors_[i + q] |= lanes_within(queries_[numbers[q]], limits[numbers[q]], first, products[q]);
        }
      }
    }
    return survivors_.data();
  }

 private:
  static constexpr int vectors = 2;
  static constexpr int width = vectors * lanes<std::int32_t>;

  // A row's *part* is its own term in the lower bound of a key.
  struct Query {
    T part, double_step;
  };

  const T* leaf_at(Index leaf) const { return host_data<T>(tree_.leaves) + leaf * cols_ * tree_width; }
  T shrunk(T square) const { return square * static_cast<T>(1 - bound_.slack); }
  T step_for(T square) const {
    return std::sqrt(square + static_cast<T>(bound_.floor)) * static_cast<T>(1 / FilterBound::integer_length);
  }

  // The nearest integer, in the low 16 bits. The large term pushes a fraction out of the mantissa.
  static HWY_INLINE std::uint32_t rounded(T value) {
    return std::bit_cast<std::uint32_t>(static_cast<float>(value) + 0x1.8p23F) & 0xffff;
  }

  static HWY_INLINE Vector<T> load_as_real(const std::int32_t* from) {
    const auto integers = hn::LoadU(hn::Rebind<std::int32_t, Tag<T>>(), from);
    if constexpr (sizeof(T) == 4) {
      return hn::ConvertTo(Tag<T>(), integers);
    } else {
      return hn::PromoteTo(Tag<T>(), integers);
    }
  }

  HWY_INLINE std::uint32_t lanes_within(Query query, T limit, int first, const std::int32_t* products) const {
    auto is_within = hn::FirstN(Tag<T>(), 0);
#pragma GCC unroll 4
    for (int lane = 0; lane < width; lane += lanes<T>) {
      const Vector<T> product = hn::MulAdd(load_as_real(products + lane), load(point_steps_ + first + lane),
                                           load(point_margins_ + first + lane));
      const Vector<T> lower = hn::NegMulAdd(product, splat(query.double_step), load(point_parts_ + first + lane));
      is_within = hn::Or(is_within, hn::Le(lower, splat(limit - query.part)));
    }
    return bits_of<T>(is_within);
  }

  // The products with `width` points from `first` on. If this is inlined, GCC 12 keeps half the sums in memory, which
  // halves the speed.
  HWY_NOINLINE void multiply(const std::int32_t* numbers, int first,
                             std::int32_t (&products)[queries_at_once][width]) const {
    const std::uint16_t* queries[queries_at_once];
#pragma GCC unroll 8
    for (int q = 0; q < queries_at_once; ++q) queries[q] = &query_steps_[numbers[q] * pitch_];
    PairProducts sums[queries_at_once][vectors];
    const std::int32_t* points = &point_pairs_[first * pairs_];
    for (Index pair = 0; pair < pairs_; ++pair, points += width) {
#pragma GCC unroll 8
      for (int q = 0; q < queries_at_once; ++q) {
        std::int32_t both = 0;
        std::memcpy(&both, queries[q] + 2 * pair, sizeof(both));
#pragma GCC unroll 2
        for (int v = 0; v < vectors; ++v) sums[q][v].add(splat(both), load(points + v * lanes<std::int32_t>));
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < queries_at_once * vectors; ++i) {
      store(sums[i / vectors][i % vectors].total(), products[i / vectors] + i % vectors * lanes<std::int32_t>);
    }
  }

  const Tree& tree_;
  Index cols_, pairs_, pitch_;
  FilterBound bound_;
  std::vector<T> center_, centered_;
  std::vector<Query> queries_;
  std::vector<std::uint32_t> survivors_;
  std::vector<std::uint16_t> query_steps_;                 // [query][pitch]
  hwy::AlignedFreeUniquePtr<std::int32_t[]> point_pairs_;  // [32 / width][pair][width]
  alignas(64) T point_parts_[tree_width] = {};
  alignas(64) T point_steps_[tree_width] = {};
  alignas(64) T point_margins_[tree_width] = {};  // The greatest error of a product, times the step.
};

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
