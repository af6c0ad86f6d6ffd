// Collectors: what a search keeps of the rows that it is offered. Include this file after <hwy/foreach_target.h>.

#if defined(TANDEM_NEIGHBORS_CPU_COLLECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_NEIGHBORS_CPU_COLLECTORS_INL_H
#undef TANDEM_NEIGHBORS_CPU_COLLECTORS_INL_H
#else
#define TANDEM_NEIGHBORS_CPU_COLLECTORS_INL_H
#endif

#include <limits>

#include "matrix/matrix.h"
#include "neighbors/cpu/ranking-inl.h"
#include "neighbors/query/backend.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

constexpr std::uint32_t no_row = ~0U;

inline std::uint32_t own_row_of(const SearchBlock& block, Index query) {
  if (block.first_own_row < 0) return no_row;
  return block.first_own_row + (block.numbers.empty() ? query : host_data<std::int32_t>(block.numbers)[query]);
}

// Counts or lists the rows within the limit, for one query at a time.
template <class T>
class WithinRadius {
 public:
  WithinRadius(const SearchBlock& block, Index* offsets)
      : block_(block),
        offsets_(offsets),
        rows_(host_data<Index>(block.found.indices)),
        keys_(host_data<T>(block.found.distances)) {}

  void start(Index query) {
    query_ = query;
    own_row_ = own_row_of(block_, query);
    next_ = rows_ != nullptr ? offsets_[query] : 0;
    end_ = rows_ != nullptr ? offsets_[query + 1] : 0;
  }

  static constexpr Index wanted() { return tree_width; }
  T worst() const { return static_cast<T>(block_.limit); }
  bool admits(T key, std::uint32_t /*row*/) const { return key <= worst(); }

  void offer(T key, std::uint32_t row) {
    if (row == own_row_) return;
    if (next_ < end_) {
      rows_[next_] = row;
      keys_[next_] = key;
    }
    ++next_;
  }

  void finish() {
    if (rows_ == nullptr) offsets_[query_] = next_;
    for (; next_ < end_; ++next_) {
      rows_[next_] = -1;
      keys_[next_] = std::numeric_limits<T>::infinity();
    }
  }

 private:
  const SearchBlock& block_;
  Index* offsets_;
  Index* rows_;
  T* keys_;
  Index query_ = 0;
  Index next_ = 0;
  Index end_ = 0;  // The list's end. A mapped file that changes can make a list differ from its count.
  std::uint32_t own_row_ = no_row;
};

// The k best candidates for one query at a time, by (key, row).
template <class T, class Ranking = Heap<T>>
class Best {
 public:
  explicit Best(const SearchBlock& block)
      : ranking_(block.found.indices.cols()),
        block_(block),
        k_(block.found.indices.cols()),
        indices_(host_data<Index>(block.found.indices)),
        distances_(host_data<T>(block.found.distances)) {}

  void start(Index query) {
    query_ = query;
    own_row_ = own_row_of(block_, query);
    const T limit = block_.limits.empty() ? static_cast<T>(block_.limit) : host_data<T>(block_.limits)[query];
    ranking_.fill({limit, no_row});
    // Sorted queries write to scattered addresses, so those are fetched during the search.
    for (const Index rank : {Index{0}, (k_ - 1) / 2, k_ - 1}) {
      __builtin_prefetch(indices_ + query * k_ + rank, 1);
      __builtin_prefetch(distances_ + query * k_ + rank, 1);
    }
  }

  // How many of one leaf's least keys can be among the best.
  Index wanted() const { return k_ + (own_row_ != no_row); }
  T worst() const { return ranking_.worst().key; }
  bool admits(T key, std::uint32_t row) const {
    return key < worst() || (key == worst() && row < ranking_.worst().row);
  }

  HWY_INLINE void offer(T key, std::uint32_t row) {
    if (row != own_row_) ranking_.insert({key, row});
  }

  void finish() {
    Index* indices = indices_ + query_ * k_;
    T* distances = distances_ + query_ * k_;
    ranking_.drain([&, takes_roots = block_.takes_roots](Candidate<T> entry) {
      const T key = entry.row == no_row ? std::numeric_limits<T>::infinity() : entry.key;
      *indices++ = static_cast<std::int32_t>(entry.row);
      *distances++ = takes_roots ? std::sqrt(key) : key;
    });
  }

 private:
  Ranking ranking_;
  const SearchBlock& block_;
  Index k_;
  Index* indices_;
  T* distances_;
  Index query_ = 0;
  std::uint32_t own_row_ = no_row;
};

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
