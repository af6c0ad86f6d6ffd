#include "model/train/held_out.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/random.h"

namespace tandem {
namespace {

// Each share is rounded down, and the rows still wanted come from the classes with the largest remainders.
std::vector<Index> held_of_each_class(const std::vector<Index>& sizes, double fraction) {
  const auto share = [&](Index rows) { return fraction * static_cast<double>(rows); };
  Index wanted = std::max<Index>(1, std::llround(share(std::accumulate(sizes.begin(), sizes.end(), Index{0}))));
  std::vector<Index> held(sizes.size());
  std::vector<Index> with_more;
  for (Index i = 0; i < std::ssize(sizes); ++i) {
    const Index most = std::max<Index>(0, sizes[i] - 1);
    held[i] = std::min(static_cast<Index>(share(sizes[i])), most);
    wanted -= held[i];
    if (held[i] < most) with_more.push_back(i);
  }
  std::ranges::stable_sort(with_more, {}, [&](Index i) { return static_cast<double>(held[i]) - share(sizes[i]); });
  for (const Index i : with_more) held[i] += wanted-- > 0 ? 1 : 0;

  // Validation that lacks a class would pick weights that ignore it, so each absent class takes a large class's place.
  const std::vector<Index> shares = held;
  for (Index i = 0; i < std::ssize(sizes); ++i) {
    if (held[i] > 0 || sizes[i] < 2) continue;
    const Index largest = std::ranges::max_element(held) - held.begin();
    if (2 * (held[largest] - 1) <= shares[largest]) break;
    --held[largest];
    ++held[i];
  }
  return held;
}

}  // namespace

std::vector<bool> rows_to_hold_out(const std::vector<Index>& classes, Index class_count, double fraction,
                                   std::uint64_t seed, const GlobalStatistics& global) {
  std::vector<Index> own(class_count);
  for (const Index code : classes) ++own[code];
  std::vector<Index> sizes;
  std::vector<Index> next;  // For each class, the place of this rank's next row among all the rows of the class.
  for (const auto& [first, total] : global.positions(own)) {
    next.push_back(first);
    sizes.push_back(total);
  }

  const std::vector<Index> held = held_of_each_class(sizes, fraction);
  std::vector<std::vector<bool>> marks(class_count);
  for (Index i = 0; i < class_count; ++i) marks[i] = Random(seed + i).permutation_prefix_mask(sizes[i], held[i]);
  std::vector<bool> is_held(classes.size());
  for (std::size_t row = 0; row < classes.size(); ++row) is_held[row] = marks[classes[row]][next[classes[row]]++];
  return is_held;
}

}  // namespace tandem
