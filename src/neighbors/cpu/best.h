#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "matrix/access.h"
#include "neighbors/backend.h"

namespace tandem {

constexpr std::uint32_t no_row = ~0U;

inline std::uint32_t own_row_of(const SearchBlock& block, Index query) {
  if (block.first_own_row < 0) return no_row;
  return block.first_own_row + (block.numbers.empty() ? query : host_data<std::int32_t>(block.numbers)[query]);
}

// Counts or lists the rows within the limit, for one query at a time.
template <class T>
class Within {
 public:
  Within(const SearchBlock& block, Index* places)
      : block_(block),
        places_(places),
        rows_(host_data<Index>(block.found.indices)),
        keys_(host_data<T>(block.found.distances)) {}

  void start(Index query) {
    query_ = query;
    own_row_ = own_row_of(block_, query);
    place_ = rows_ != nullptr ? places_[query] : 0;
  }

  T worst() const { return static_cast<T>(block_.limit); }
  bool admits(T key, std::uint32_t /*row*/) const { return key <= worst(); }

  void offer(T key, std::uint32_t row) {
    if (row == own_row_) return;
    if (rows_ != nullptr) {
      rows_[place_] = row;
      keys_[place_] = key;
    }
    ++place_;
  }

  void finish() {
    if (rows_ == nullptr) places_[query_] = place_;
  }

 private:
  const SearchBlock& block_;
  Index* places_;
  Index* rows_;
  T* keys_;
  Index query_ = 0;
  Index place_ = 0;
  std::uint32_t own_row_ = no_row;
};

// The k best candidates for one query at a time, by (key, row).
template <class T>
class Best {
 public:
  explicit Best(const SearchBlock& block)
      : block_(block),
        indices_(host_data<Index>(block.found.indices)),
        distances_(host_data<T>(block.found.distances)),
        keys_(block.found.indices.cols()) {}

  void start(Index query) {
    query_ = query;
    own_row_ = own_row_of(block_, query);
    const T limit = block_.limits.empty() ? static_cast<T>(block_.limit) : host_data<T>(block_.limits)[query];
    std::ranges::fill(keys_, key_of(limit, no_row));
    // Sorted queries write to scattered places, which can arrive during the search.
    const Index last = std::ssize(keys_) - 1;
    for (const Index rank : {Index{0}, last / 2, last}) {
      __builtin_prefetch(indices_ + query * std::ssize(keys_) + rank, 1);
      __builtin_prefetch(distances_ + query * std::ssize(keys_) + rank, 1);
    }
  }

  T worst() const { return distance_of(keys_.front()); }
  bool is_own(std::uint32_t row) const { return row == own_row_; }
  bool admits(T distance, std::uint32_t row) const { return key_of(distance, row) < keys_.front(); }

  void offer(T distance, std::uint32_t row) {
    const Key key = key_of(distance, row);
    if (key >= keys_.front() || row == own_row_) return;
    const std::size_t count = keys_.size();
    std::size_t hole = 0;
    if (count <= longest_sorted) {
      for (; hole + 1 < count && keys_[hole + 1] > key; ++hole) keys_[hole] = keys_[hole + 1];
    } else {
      for (std::size_t child = 1; child < count; hole = child, child = 2 * child + 1) {
        child += child + 1 < count && keys_[child + 1] > keys_[child];
        if (keys_[child] < key) break;
        keys_[hole] = keys_[child];
      }
    }
    keys_[hole] = key;
  }

  void finish() {
    if (keys_.size() > longest_sorted) std::ranges::sort(keys_, std::greater());
    Index* indices = indices_ + query_ * keys_.size();
    T* distances = distances_ + query_ * keys_.size();
    for (auto key = keys_.rbegin(); key != keys_.rend(); ++key) {
      const T value =
          static_cast<std::uint32_t>(*key) == no_row ? std::numeric_limits<T>::infinity() : distance_of(*key);
      *indices++ = static_cast<std::int32_t>(*key);
      *distances++ = block_.takes_roots ? std::sqrt(value) : value;
    }
  }

 private:
  // The bits of a number that is not negative sort as it does, so one integer holds the whole order.
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  using Key = std::conditional_t<sizeof(T) == 4, std::uint64_t, __uint128_t>;
  static Key key_of(T distance, std::uint32_t row) { return Key{std::bit_cast<Bits>(distance)} << 8 * sizeof(T) | row; }
  static T distance_of(Key key) { return std::bit_cast<T>(static_cast<Bits>(key >> 8 * sizeof(T))); }

  static constexpr std::size_t longest_sorted = 64;

  const SearchBlock& block_;
  Index* indices_;
  T* distances_;
  std::vector<Key> keys_;  // The worst is first. Sorted if they are few, and a heap otherwise.
  Index query_ = 0;
  std::uint32_t own_row_ = no_row;
};

}  // namespace tandem
