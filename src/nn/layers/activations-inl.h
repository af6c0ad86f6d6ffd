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
// The value of a gated unit does not settle that, so the caller multiplies by the slope in its Activated instead.
template <class T>
HWY_INLINE Vector<T> activation_backward(Activation activation, Vector<T> slope, Vector<T> y) {
  switch (activation) {
    case Activation::sigmoid: return slope * hn::NegMulAdd(y, y, y);
    case Activation::tanh: return slope * hn::NegMulAdd(y, y, splat<T>(1));
    case Activation::relu: return hn::IfThenElseZero(hn::Gt(y, splat<T>(0)), slope);
    case Activation::linear:
    case Activation::silu:
    case Activation::gelu: break;
  }
  return slope;
}

// A unit's value, and that value's derivative by the unit's sum.
template <class T>
struct Activated {
  Vector<T> value, slope;
};

template <class T>
HWY_INLINE Activated<T> silu_of(Vector<T> z) {
  const Vector<T> gate = sigmoid_of<T>(z);
  const Vector<T> value = z * gate;
  return {value, hn::MulAdd(value, splat<T>(1) - gate, gate)};
}

template <class T>
HWY_INLINE Activated<T> gelu_of(Vector<T> z) {
  const Vector<T> linear = splat(static_cast<T>(1.5957691216057308));
  // The gate is shut or open long before the square could overflow.
  const Vector<T> cubic = splat(static_cast<T>(0.07135481627260025)) * hn::Min(z * z, splat<T>(1e4));
  const Vector<T> gate = sigmoid_of<T>(z * (linear + cubic));
  const Vector<T> value = z * gate;
  return {value, hn::MulAdd(value * (splat<T>(1) - gate), hn::MulAdd(splat<T>(3), cubic, linear), gate)};
}

// Calls body(the activation as a function of a vector).
template <class T, class Body>
HWY_INLINE void with_activation(Activation activation, const Body& body) {
  switch (activation) {
    case Activation::linear: body([](Vector<T> z) HWY_ATTR { return z; }); break;
    case Activation::sigmoid: body([](Vector<T> z) HWY_ATTR { return sigmoid_of<T>(z); }); break;
    case Activation::tanh: body([](Vector<T> z) HWY_ATTR { return tanh_of<T>(z); }); break;
    case Activation::silu: body([](Vector<T> z) HWY_ATTR { return silu_of<T>(z).value; }); break;
    case Activation::gelu: body([](Vector<T> z) HWY_ATTR { return gelu_of<T>(z).value; }); break;
    case Activation::relu:  // Max() would hide NaN.
      body([](Vector<T> z) HWY_ATTR { return hn::IfThenZeroElse(hn::Lt(z, splat<T>(0)), z); });
  }
}

// Calls body(a function from a vector of sums to their Activated).
template <class T, class Body>
HWY_INLINE void with_activation_and_slope(Activation activation, const Body& body) {
  if (activation == Activation::silu) return body([](Vector<T> z) HWY_ATTR { return silu_of<T>(z); });
  if (activation == Activation::gelu) return body([](Vector<T> z) HWY_ATTR { return gelu_of<T>(z); });
  with_activation<T>(activation, [&](auto f) HWY_ATTR {
    body([=](Vector<T> z) HWY_ATTR {
      const Vector<T> value = f(z);
      return Activated<T>{value, activation_backward<T>(activation, splat<T>(1), value)};
    });
  });
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
