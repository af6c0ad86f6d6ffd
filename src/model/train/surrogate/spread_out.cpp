// Distances only choose the points, so they are in float32, in which all of them stay in a core's cache.

#include "model/train/surrogate/spread_out.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "model/train/surrogate/spread_out.cpp"
#include <hwy/foreach_target.h>

#include "core/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {
namespace {

// Lowers each point's squared distance to the chosen ones by that to point `chosen`, and returns the farthest point.
// `columns` is [column][point].
Index farthest_after(const std::vector<float>& columns, Index chosen, std::vector<float>& nearest) {
  const Index rows = std::ssize(nearest);
  Vector<float> greatest = splat(0.0F);
  for (Index row = 0; row < rows; row += lanes<float>) {
    Vector<float> squares = splat(0.0F);
    for (Index column = 0; column < std::ssize(columns); column += rows) {
      const Vector<float> gaps = load(&columns[column + row]) - splat(columns[column + chosen]);
      squares = squares + gaps * gaps;
    }
    squares = hn::Min(squares, load(&nearest[row]));
    store(squares, &nearest[row]);
    greatest = hn::Max(greatest, squares);
  }
  greatest = hn::MaxOfLanes(Tag<float>(), greatest);
  for (Index row = 0; row < rows; row += lanes<float>) {
    const auto lane = hn::FindFirstTrue(Tag<float>(), hn::Eq(load(&nearest[row]), greatest));
    if (lane >= 0) return row + lane;
  }
  return chosen;
}

}  // namespace
}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(farthest_after);

Matrix spread_out(const Matrix& points, const std::vector<double>& scales, Index count) {
  constexpr Index most_lanes = 16;
  // An odd number of cache lines keeps the columns in different sets.
  const Index rows = (ceil_div(points.rows(), most_lanes) | 1) * most_lanes, cols = points.cols();
  std::vector<float> columns(cols * rows), nearest(rows, -1);
  for (Index at = 0; const double value : points.values<double>()) {
    columns[at % cols * rows + at / cols] = static_cast<float>(value * scales[at % cols]);
    ++at;
  }
  std::fill_n(nearest.begin(), points.rows(), HUGE_VALF);
  const Matrix chosen = points.create(count);
  for (Index i = 0, next = 0; i < count; ++i) {
    chosen.copy_from(points, {next, next + 1, i});
    nearest[next] = -1;
    next = HWY_DYNAMIC_DISPATCH(farthest_after)(columns, next, nearest);
  }
  return chosen;
}

}  // namespace tandem
#endif
