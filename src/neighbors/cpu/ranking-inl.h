// Two ways to keep the k least pairs of (key, row). Include this file after <hwy/foreach_target.h>.

#if defined(TANDEM_NEIGHBORS_CPU_RANKING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_NEIGHBORS_CPU_RANKING_INL_H
#undef TANDEM_NEIGHBORS_CPU_RANKING_INL_H
#else
#define TANDEM_NEIGHBORS_CPU_RANKING_INL_H
#endif

#include <algorithm>
#include <bit>
#include <vector>

#include "core/arithmetic.h"
#include "core/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

template <class T>
struct Candidate {
  T key;
  std::uint32_t row;
};

// A sorted list on vectors. An insertion moves every entry without a branch, since where it lands cannot be predicted.
// Rank r lies in lane r / vectors of vector r % vectors, so only one vector's lanes have to shift.
template <class T>
class SortedLanes {
 public:
  static constexpr Index capacity = Index{12} * lanes<T>;

  explicit SortedLanes(Index k)
      : k_(k), vectors_(ceil_div(k, lanes<T>)), last_((k - 1) % vectors_ * lanes<T> + (k - 1) / vectors_) {}

  void fill(Candidate<T> entry) {
    for (Index v = 0; v < vectors_; ++v) put(broadcast(entry), v);
  }

  Candidate<T> worst() const { return {keys_[last_], static_cast<std::uint32_t>(rows_[last_])}; }

  HWY_INLINE void insert(Candidate<T> entry) {
    const Entries fresh = broadcast(entry);
    Entries before = shifted(get(vectors_ - 1));
    Mask moves_before = hn::AndNot(hn::FirstN(Tag<T>(), 1), precedes(fresh, before));
    for (Index v = 0; v < vectors_; ++v) {
      const Entries old = get(v);
      const Mask moves = precedes(fresh, old);
      put(pick(moves, pick(moves_before, before, fresh), old), v);
      before = old;
      moves_before = moves;
    }
  }

  template <class Take>
  HWY_INLINE void drain(const Take& take) const {
    for (Index rank = 0, lane = 0, v = 0; rank < k_; ++rank) {
      take(Candidate<T>{keys_[v * lanes<T> + lane], static_cast<std::uint32_t>(rows_[v * lanes<T> + lane])});
      if (++v == vectors_) v = 0, ++lane;
    }
  }

 private:
  using Row = hwy::MakeUnsigned<T>;
  using Mask = hn::Mask<Tag<T>>;
  struct Entries {
    Vector<T> keys;
    Vector<Row> rows;
  };

  static HWY_INLINE Entries broadcast(Candidate<T> entry) { return {splat(entry.key), splat<Row>(entry.row)}; }

  static HWY_INLINE Mask precedes(const Entries& a, const Entries& b) {
    const Mask is_earlier_row = hn::RebindMask(Tag<T>(), hn::Lt(a.rows, b.rows));
    return hn::Or(hn::Lt(a.keys, b.keys), hn::And(hn::Eq(a.keys, b.keys), is_earlier_row));
  }

  static HWY_INLINE Entries pick(Mask mask, const Entries& yes, const Entries& no) {
    return {hn::IfThenElse(mask, yes.keys, no.keys),
            hn::IfThenElse(hn::RebindMask(Tag<Row>(), mask), yes.rows, no.rows)};
  }

  // Moves every entry one lane up.
  static HWY_INLINE Entries shifted(const Entries& entries) {
    static constexpr Row below[16] = {0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14};
    return {hn::TableLookupLanes(entries.keys, hn::SetTableIndices(Tag<T>(), below)),
            hn::TableLookupLanes(entries.rows, hn::SetTableIndices(Tag<Row>(), below))};
  }

  HWY_INLINE Entries get(Index v) const { return {load(keys_ + v * lanes<T>), load(rows_ + v * lanes<T>)}; }

  HWY_INLINE void put(const Entries& entries, Index v) {
    store(entries.keys, keys_ + v * lanes<T>);
    store(entries.rows, rows_ + v * lanes<T>);
  }

  alignas(64) T keys_[capacity] = {};
  alignas(64) Row rows_[capacity] = {};
  Index k_, vectors_, last_;
};

// A binary max-heap, for a k beyond the capacity of SortedLanes.
template <class T>
class Heap {
 public:
  explicit Heap(Index k) : entries_(k) {}

  void fill(Candidate<T> entry) { std::ranges::fill(entries_, packed(entry)); }
  Candidate<T> worst() const { return unpacked(entries_.front()); }

  void insert(Candidate<T> entry) {
    const Packed fresh = packed(entry);
    if (fresh >= entries_.front()) return;
    const std::size_t count = entries_.size();
    std::size_t hole = 0;
    for (std::size_t child = 1; child < count; hole = child, child = 2 * child + 1) {
      child += child + 1 < count && entries_[child + 1] > entries_[child];
      if (entries_[child] < fresh) break;
      entries_[hole] = entries_[child];
    }
    entries_[hole] = fresh;
  }

  template <class Take>
  HWY_INLINE void drain(const Take& take) {
    std::ranges::sort(entries_);
    for (const Packed entry : entries_) take(unpacked(entry));
  }

 private:
  // The bits of a number that is not negative sort as it does, so one integer holds the whole order.
  using Bits = hwy::MakeUnsigned<T>;
  using Packed = std::conditional_t<sizeof(T) == 4, std::uint64_t, __uint128_t>;
  static Packed packed(Candidate<T> entry) {
    return Packed{std::bit_cast<Bits>(entry.key)} << 8 * sizeof(T) | entry.row;
  }
  static Candidate<T> unpacked(Packed entry) {
    return {std::bit_cast<T>(static_cast<Bits>(entry >> 8 * sizeof(T))), static_cast<std::uint32_t>(entry)};
  }

  std::vector<Packed> entries_;
};

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
