// Turns points into a tree's frame. A vector holds several axes.

#include "core/dispatch.h"
#include "matrix/access.h"
#include "neighbors/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbors/cpu/rotate.cpp"
#include <hwy/foreach_target.h>

#include "core/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

void turn(const Tree& tree, const void* points, Index count, void* turned) {
  with_real_type(tree.frame.dtype(), [&]<class T>() HWY_ATTR {
    const Index cols = tree.cols;
    const Index pitch = frame_pitch(cols);
    const Index last = tree.box_cols - 1;
    const T* center = host_data<T>(tree.frame);
    const T* point = static_cast<const T*>(points);
    T* out = static_cast<T*>(turned);
    for (Index row = 0; row < count; ++row, point += cols, out += tree.box_cols) {
      T along[most_turned_cols];
      for (Index axis = 0; axis < cols; axis += lanes<T>) {
        Vector<T> sums = splat<T>(0);
        for (Index col = 0; col < cols; ++col) {
          sums = hn::MulAdd(splat(point[col] - center[col]), load(center + (1 + col) * pitch + axis), sums);
        }
        store(sums, along + axis);
      }
      T squares = 0;
      for (Index axis = 0; axis < cols; ++axis) {
        if (axis < last) out[axis] = along[axis];
        if (axis >= last) squares += along[axis] * along[axis];
      }
      out[last] = tree.box_cols == cols ? along[last] : std::sqrt(squares);
    }
  });
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(turn);

void turn_on_cpu(const Tree& tree, const void* points, Index count, void* turned) {
  HWY_DYNAMIC_DISPATCH(turn)(tree, points, count, turned);
}

}  // namespace tandem
#endif
