// Rotates points onto a tree's principal axes. A vector holds several axes.

#include "core/dispatch.h"
#include "matrix/matrix.h"
#include "neighbors/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbors/cpu/rotate.cpp"
#include <hwy/foreach_target.h>

#include "core/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

void rotate_points(const Tree& tree, const void* points, Index count, void* rotated) {
  with_real_type(tree.rotation.dtype(), [&]<class T>() HWY_ATTR {
    const Index cols = tree.cols;
    const Index pitch = rotation_pitch(cols);
    const Index last = tree.box_cols - 1;
    const T* center = host_data<T>(tree.rotation);
    const T* point = static_cast<const T*>(points);
    T* out = static_cast<T*>(rotated);
    for (Index row = 0; row < count; ++row, point += cols, out += tree.box_cols) {
      T along[most_rotated_cols];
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

HWY_EXPORT(rotate_points);

void rotate_on_cpu(const Tree& tree, const void* points, Index count, void* rotated) {
  HWY_DYNAMIC_DISPATCH(rotate_points)(tree, points, count, rotated);
}

}  // namespace tandem
#endif
