// Activations on vectors, and a thread's work space. Include it after <hwy/foreach_target.h>.

#if defined(TANDEM_NN_ACTIVATIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_NN_ACTIVATIONS_INL_H
#undef TANDEM_NN_ACTIVATIONS_INL_H
#else
#define TANDEM_NN_ACTIVATIONS_INL_H
#endif

#include <hwy/aligned_allocator.h>

#include "core/exponential-inl.h"
#include "core/fail.h"
#include "tandem/nn/layers.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

// This thread's scratch memory. It is kept from call to call, so that it stays in the core's cache.
// The function is static because the linker gold otherwise lists its variables among the shared library's symbols.
template <class T>
static T* thread_work_space(std::size_t count) {
  thread_local hwy::AlignedFreeUniquePtr<T[]> space;
  thread_local std::size_t capacity = 0;
  if (capacity < count) {
    space = hwy::AllocateAligned<T>(count);
    capacity = space ? count : 0;
    if (!space) {
      fail<MemoryError>("not enough memory for a block of activations: it needs {}", describe_bytes(count * sizeof(T)));
    }
  }
  return space.get();
}

// Turns `slope`, a derivative with respect to a unit's value y, into the derivative with respect to the unit's sum.
template <class T>
HWY_INLINE Vector<T> activation_backward(Activation activation, Vector<T> slope, Vector<T> y) {
  switch (activation) {
    case Activation::sigmoid: return slope * hn::NegMulAdd(y, y, y);
    case Activation::tanh: return slope * hn::NegMulAdd(y, y, splat<T>(1));
    case Activation::relu: return hn::IfThenElseZero(hn::Gt(y, splat<T>(0)), slope);
    case Activation::linear: break;
  }
  return slope;
}

// Calls body(the activation as a function of a vector).
template <class T, class Body>
HWY_INLINE void with_activation(Activation activation, const Body& body) {
  switch (activation) {
    case Activation::linear: body([](Vector<T> z) HWY_ATTR { return z; }); break;
    case Activation::sigmoid: body([](Vector<T> z) HWY_ATTR { return sigmoid_of<T>(z); }); break;
    case Activation::tanh: body([](Vector<T> z) HWY_ATTR { return tanh_of<T>(z); }); break;
    case Activation::relu:  // Max() would hide NaN.
      body([](Vector<T> z) HWY_ATTR { return hn::IfThenZeroElse(hn::Lt(z, splat<T>(0)), z); });
  }
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
