// Brute force for wide rows: a matrix product estimates every key, and only rows that may be among the best get an
// exact key. The product is in 16-bit integers, which vectors multiply twice as fast as float32. ShortlistBound, in
// query/backend.h, bounds the estimates' error.

#include <queue>

#include "core/dispatch.h"
#include "neighbors/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbors/cpu/shortlist.cpp"
#include <hwy/aligned_allocator.h>
#include <hwy/foreach_target.h>

#include "core/simd-inl.h"
#include "neighbors/cpu/collectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {
namespace {

// The rows that may still be among one query's best.
template <class T>
struct Shortlist {
  // No key among the best is above the k-th least upper bound.
  void enter(T lower, T upper, std::uint32_t row, std::size_t k) {
    candidates.emplace_back(lower, row);
    uppers.push(upper);
    if (uppers.size() > k) uppers.pop();
    if (uppers.size() == k) threshold = std::min(threshold, uppers.top());
  }

  Best<T> best;
  T threshold = 0;
  T norm = 0, step = 0;
  std::priority_queue<T> uppers = {};
  std::vector<std::pair<T, std::uint32_t>> candidates = {};
};

// A row in 16-bit integers has this length, so neither an entry nor a sum of products can overflow.
constexpr double quantized_length = 32000;

// Rounds two values to 16-bit integers, side by side. The large term pushes a fraction out of the mantissa.
HWY_INLINE std::int32_t pair_of(float first, float second) {
  const auto rounded = [](float value) { return std::bit_cast<std::uint32_t>(value + 0x1.8p23F) & 0xffff; };
  return static_cast<std::int32_t>(rounded(first) | rounded(second) << 16);
}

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

template <class T>
class Shortlister {
 public:
  Shortlister(const Tree& tree, const SearchBlock& block, Index begin, Index end)
      : tree_(tree),
        cols_(tree.cols),
        pairs_(ceil_div(cols_, 2)),
        k_(block.found.indices.cols()),
        leaves_(host_data<T>(tree.leaves)),
        queries_(host_data<T>(block.queries) + begin * cols_),
        error_(cols_, dtype_of<T>, 1.1 * std::sqrt(static_cast<double>(cols_)) / quantized_length),
        center_(cols_),
        query_pairs_(round_up(end - begin, shortlist_tile_queries) * pairs_),
        panel_(hwy::AllocateAligned<std::int32_t>(width * pairs_)),
        lists_(end - begin, Shortlist<T>{Best<T>(block)}) {
    // Any centre is correct, and one near the points is tight.
    const Index samples = std::min<Index>(tree.leaf_count, 32);
    for (Index i = 0; i < samples; ++i) {
      for (Index col = 0; col < cols_; ++col) {
        center_[col] += point(i * (tree.leaf_count / samples) * tree_width)[col * tree_width] / samples;
      }
    }
    for (Index q = 0; q < end - begin; ++q) {
      Shortlist<T>& list = lists_[q];
      list.best.start(begin + q);
      list.threshold = list.best.worst();
      const Index in_tile = q % shortlist_tile_queries;
      quantize_rows<1>(queries_ + q * cols_, 1, &query_pairs_[(q - in_tile) * pairs_ + in_tile], shortlist_tile_queries,
                       &list.norm, &list.step);
    }
  }

  void run(TaskProgress& progress) {
    constexpr Index rows_per_report = 1024;
    for (Index first = 0; first < tree_.rows; first += width) {
      if ((first + width) % rows_per_report == 0 && !progress.advance()) return;
      quantize_rows<width>(point(first), tree_width, panel_.get(), width, norms_, steps_);
      for (Index tile = 0; tile < std::ssize(lists_); tile += shortlist_tile_queries) {
        std::int32_t products[shortlist_tile_queries][width];
        multiply(&query_pairs_[tile * pairs_], products);
        for (Index q = tile; q < std::min(tile + shortlist_tile_queries, std::ssize(lists_)); ++q) {
          screen(q, first, products[q - tile]);
        }
      }
    }
    for (Index q = 0; q < std::ssize(lists_); ++q) {
      rescore(q);
      lists_[q].best.finish();
    }
  }

 private:
  static constexpr int vectors = 2;
  static constexpr Index width = Index{vectors} * lanes<std::int32_t>;

  const T* point(Index row) const { return leaves_ + row / tree_width * cols_ * tree_width + row % tree_width; }

  // Centres `count` rows that lie side by side, and writes each as whole multiples of a step of its own.
  template <Index count>
  HWY_INLINE void quantize_rows(const T* rows, Index col_stride, std::int32_t* pairs, Index pair_stride, T* norms,
                                T* steps) const {
    const auto centered = [&](Index row, Index col) { return rows[col * col_stride + row] - center_[col]; };
    T sums[count] = {};
    for (Index col = 0; col < cols_; ++col) {
#pragma GCC unroll 1
      for (Index row = 0; row < count; ++row) sums[row] += centered(row, col) * centered(row, col);
    }
    T scales[count];
    for (Index row = 0; row < count; ++row) {
      norms[row] = sums[row];
      steps[row] = std::sqrt(sums[row] + static_cast<T>(error_.floor)) / static_cast<T>(quantized_length);
      scales[row] = 1 / steps[row];
    }
    const auto in_steps = [&](Index row, Index col) { return static_cast<float>(centered(row, col) * scales[row]); };
    for (Index col = 0; col + 1 < cols_; col += 2, pairs += pair_stride) {
#pragma GCC unroll 1
      for (Index row = 0; row < count; ++row) pairs[row] = pair_of(in_steps(row, col), in_steps(row, col + 1));
    }
    for (Index row = 0; row < count && cols_ % 2 == 1; ++row) pairs[row] = pair_of(in_steps(row, cols_ - 1), 0);
  }

  HWY_INLINE void multiply(const std::int32_t* queries, std::int32_t (&products)[shortlist_tile_queries][width]) const {
    PairProducts sums[shortlist_tile_queries][vectors];
    const std::int32_t* points = panel_.get();
    for (Index pair = 0; pair < pairs_; ++pair, points += width, queries += shortlist_tile_queries) {
#pragma GCC unroll 8
      for (int q = 0; q < shortlist_tile_queries; ++q) {
#pragma GCC unroll 2
        for (int v = 0; v < vectors; ++v) sums[q][v].add(splat(queries[q]), load(points + v * lanes<std::int32_t>));
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < shortlist_tile_queries * vectors; ++i) {
      store(sums[i / vectors][i % vectors].total(), products[i / vectors] + i % vectors * lanes<std::int32_t>);
    }
  }

  // Bounds the keys of `width` rows from their products, and lists the rows if any may be among the best.
  HWY_INLINE void screen(Index q, Index first, const std::int32_t* products) {
    const Shortlist<T>& list = lists_[q];
    T lowers[width];
    T uppers[width];
    Index out = 0;
#pragma GCC unroll 1
    for (Index lane = 0; lane < width; ++lane) {
      const T norms = norms_[lane] + list.norm;
      const T estimate = norms - static_cast<T>(products[lane]) * steps_[lane] * (2 * list.step);
      const T error = norms * static_cast<T>(error_.slack) + static_cast<T>(error_.floor);
      lowers[lane] = estimate - error;
      uppers[lane] = estimate + error;
      out += lowers[lane] > list.threshold;
    }
    if (HWY_UNLIKELY(out < width)) enter(q, first, lowers, uppers);
  }

  HWY_NOINLINE void enter(Index q, Index first, const T* lowers, const T* uppers) {
    Shortlist<T>& list = lists_[q];
    for (Index lane = 0; lane < std::min(width, tree_.rows - first); ++lane) {
      const auto row = static_cast<std::uint32_t>(first + lane);
      if (lowers[lane] > list.threshold || list.best.is_own(row)) continue;
      list.enter(lowers[lane], std::isnan(uppers[lane]) ? std::numeric_limits<T>::max() : uppers[lane], row, k_);
    }
    if (list.candidates.size() > 1024 + 4 * k_) rescore(q);  // Near ties must not pile up.
  }

  // Computes the candidates' exact keys, several at a time, since each key is one long chain of dependent sums.
  void rescore(Index q) {
    Shortlist<T>& list = lists_[q];
    std::erase_if(list.candidates, [&](const auto& candidate) { return candidate.first > list.threshold; });
    for (std::size_t first = 0; first < list.candidates.size(); first += lanes<T>) {
      const std::size_t count = std::min<std::size_t>(lanes<T>, list.candidates.size() - first);
      const T* points[lanes<T>];
      for (std::size_t i = 0; i < count; ++i) points[i] = point(list.candidates[first + i].second);
      T keys[lanes<T>] = {};
      for (Index col = 0; col < cols_; ++col) {
        for (std::size_t i = 0; i < count; ++i) {
          const T gap = queries_[q * cols_ + col] - points[i][col * tree_width];
          keys[i] = std::fma(gap, gap, keys[i]);
        }
      }
      for (std::size_t i = 0; i < count; ++i) list.best.offer(keys[i], list.candidates[first + i].second);
    }
    list.candidates.clear();
    list.threshold = std::min(list.threshold, list.best.worst());
  }

  const Tree& tree_;
  Index cols_, pairs_;
  std::size_t k_;
  const T* leaves_;
  const T* queries_;
  ShortlistBound error_;
  std::vector<T> center_;
  std::vector<std::int32_t> query_pairs_;            // [tile][pair][query]
  hwy::AlignedFreeUniquePtr<std::int32_t[]> panel_;  // [pair][width]
  T norms_[width] = {}, steps_[width] = {};
  std::vector<Shortlist<T>> lists_;
};

}  // namespace

void shortlist(const Tree& tree, const SearchBlock& block, Index begin, Index end, TaskProgress& progress) {
  with_real_type(tree.leaves.dtype(),
                 [&]<class T>() HWY_ATTR { Shortlister<T>(tree, block, begin, end).run(progress); });
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(shortlist);

void shortlist_on_cpu(const Tree& tree, const SearchBlock& block, Index begin, Index end, TaskProgress& progress) {
  HWY_DYNAMIC_DISPATCH(shortlist)(tree, block, begin, end, progress);
}

}  // namespace tandem
#endif
