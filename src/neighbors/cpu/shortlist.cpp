// Brute force for wide rows: a matrix product estimates every key, and only rows that may be among the best get an
// exact one. Shortlist, in backend.h, has the bound on the estimates' error.

#include <queue>

#include "core/dispatch.h"
#include "neighbors/cpu/best.h"
#include "neighbors/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbors/cpu/shortlist.cpp"
#include <hwy/aligned_allocator.h>
#include <hwy/foreach_target.h>

#include "matrix/cpu/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {
namespace {

// One query's rows that are still in the running.
template <class T>
struct Contest {
  // No key among the best is above the k-th least upper bound.
  void enter(T lower, T upper, std::uint32_t row, std::size_t k) {
    entrants.emplace_back(lower, row);
    uppers.push(upper);
    if (uppers.size() > k) uppers.pop();
    if (uppers.size() == k) threshold = std::min(threshold, uppers.top());
  }

  Best<T> best;
  T threshold = 0;
  T norm = 0;
  std::priority_queue<T> uppers = {};
  std::vector<std::pair<T, std::uint32_t>> entrants = {};
};

template <class T>
class Shortlister {
 public:
  Shortlister(const Tree& tree, const SearchBlock& block, Index begin, Index end)
      : tree_(tree),
        cols_(tree.cols),
        k_(block.found.indices.cols()),
        leaves_(host_data<T>(tree.leaves)),
        queries_(host_data<T>(block.queries) + begin * cols_),
        error_(cols_, dtype_of<T>, false),
        center_(cols_),
        centered_queries_((end - begin) * cols_),
        panel_(hwy::AllocateAligned<T>(width * cols_)),
        contests_(end - begin, Contest<T>{Best<T>(block)}) {
    // Any centre is correct, and one near the points is tight.
    const Index samples = std::min<Index>(tree.leaf_count, 32);
    for (Index i = 0; i < samples; ++i) {
      for (Index col = 0; col < cols_; ++col) {
        center_[col] += point(i * (tree.leaf_count / samples) * tree_width)[col * tree_width] / samples;
      }
    }
    for (Index q = 0; q < end - begin; ++q) {
      contests_[q].best.start(begin + q);
      contests_[q].threshold = contests_[q].best.worst();
      for (Index col = 0; col < cols_; ++col) {
        const T value = centered_queries_[q * cols_ + col] = queries_[q * cols_ + col] - center_[col];
        contests_[q].norm += value * value;
      }
    }
  }

  void run() {
    for (Index first = 0; first < tree_.rows; first += width) {
      pack(first);
      multiply_panel<T>({centered_queries_.data(), cols_, 1}, std::ssize(contests_), cols_, panel_.get(), width,
                        [&](Index q, int v, Vector<T> products)
                            HWY_ATTR { judge(q, first + v * lanes<T>, load(norms_ + v * lanes<T>), products); });
    }
    for (Index q = 0; q < std::ssize(contests_); ++q) {
      settle(q);
      contests_[q].best.finish();
    }
  }

 private:
  static constexpr Index width = Index{tile_vectors} * lanes<T>;

  const T* point(Index row) const { return leaves_ + row / tree_width * cols_ * tree_width + row % tree_width; }

  void pack(Index first) {
    for (Index lane = 0; lane < width; lane += lanes<T>) {
      const T* from = point(first + lane < tree_.rows ? first + lane : 0);
      Vector<T> norms = splat<T>(0);
      for (Index col = 0; col < cols_; ++col) {
        const Vector<T> values = load(from + col * tree_width) - splat(center_[col]);
        store(values, panel_.get() + col * width + lane);
        norms = hn::MulAdd(values, values, norms);
      }
      store(norms, norms_ + lane);
    }
  }

  HWY_INLINE void judge(Index q, Index first, Vector<T> norms, Vector<T> products) {
    const Vector<T> sums = norms + splat(contests_[q].norm);
    const Vector<T> estimates = hn::NegMulAdd(splat<T>(2), products, sums);
    const Vector<T> errors = hn::MulAdd(sums, splat(static_cast<T>(error_.slack)), splat(static_cast<T>(error_.floor)));
    const auto is_out = hn::Gt(estimates - errors, splat(contests_[q].threshold));
    if (HWY_UNLIKELY(!hn::AllTrue(Tag<T>(), is_out))) enter(q, first, estimates - errors, estimates + errors);
  }

  HWY_NOINLINE void enter(Index q, Index first, Vector<T> lower_bounds, Vector<T> upper_bounds) {
    Contest<T>& contest = contests_[q];
    T lowers[lanes<T>];
    T uppers[lanes<T>];
    store(lower_bounds, lowers);
    store(upper_bounds, uppers);
    for (Index lane = 0; lane < std::min<Index>(lanes<T>, tree_.rows - first); ++lane) {
      const auto row = static_cast<std::uint32_t>(first + lane);
      if (lowers[lane] > contest.threshold || contest.best.is_own(row)) continue;
      contest.enter(lowers[lane], std::isnan(uppers[lane]) ? std::numeric_limits<T>::max() : uppers[lane], row, k_);
    }
    if (contest.entrants.size() > 1024 + 4 * k_) settle(q);  // Near ties must not pile up.
  }

  // Takes the exact keys, several at a time, since each is one long chain.
  void settle(Index q) {
    Contest<T>& contest = contests_[q];
    std::erase_if(contest.entrants, [&](const auto& entrant) { return entrant.first > contest.threshold; });
    for (std::size_t first = 0; first < contest.entrants.size(); first += lanes<T>) {
      const std::size_t count = std::min<std::size_t>(lanes<T>, contest.entrants.size() - first);
      const T* points[lanes<T>];
      for (std::size_t i = 0; i < count; ++i) points[i] = point(contest.entrants[first + i].second);
      T keys[lanes<T>] = {};
      for (Index col = 0; col < cols_; ++col) {
        for (std::size_t i = 0; i < count; ++i) {
          const T gap = queries_[q * cols_ + col] - points[i][col * tree_width];
          keys[i] = std::fma(gap, gap, keys[i]);
        }
      }
      for (std::size_t i = 0; i < count; ++i) contest.best.offer(keys[i], contest.entrants[first + i].second);
    }
    contest.entrants.clear();
    contest.threshold = std::min(contest.threshold, contest.best.worst());
  }

  const Tree& tree_;
  Index cols_;
  std::size_t k_;
  const T* leaves_;
  const T* queries_;
  Shortlist error_;
  std::vector<T> center_;
  std::vector<T> centered_queries_;
  hwy::AlignedFreeUniquePtr<T[]> panel_;  // [col][width], centred.
  T norms_[width] = {};
  std::vector<Contest<T>> contests_;
};

}  // namespace

void shortlist(const Tree& tree, const SearchBlock& block, Index begin, Index end) {
  with_real_type(tree.leaves.dtype(), [&]<class T>() HWY_ATTR { Shortlister<T>(tree, block, begin, end).run(); });
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(shortlist);

void shortlist_on_cpu(const Tree& tree, const SearchBlock& block, Index begin, Index end) {
  HWY_DYNAMIC_DISPATCH(shortlist)(tree, block, begin, end);
}

}  // namespace tandem
#endif
