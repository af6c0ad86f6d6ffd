#include "nn/staged/cpu/gate.h"

#include "core/dispatch.h"
#include "matrix/matrix.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/staged/cpu/gate.cpp"
#include <hwy/foreach_target.h>

#include "nn/layers/activations-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {
namespace {

// to = f(a, b). The last few values go through a vector too, so that a value's place does not change its rounding.
template <class T, class Function>
void map_vectors(const T* a, const T* b, Index count, T* to, const Function& f) {
  Index at = 0;
  for (; at + lanes<T> <= count; at += lanes<T>) store(f(load(a + at), load(b + at)), to + at);
  T rest[2][lanes<T>] = {};
  std::copy(a + at, a + count, rest[0]);
  std::copy(b + at, b + count, rest[1]);
  store(f(load(rest[0]), load(rest[1])), rest[0]);
  std::copy_n(rest[0], count - at, to + at);
}

}  // namespace

void gate_values(const Stage& stage, StageMode mode, const Matrix& sums, const Matrix& from, const Matrix& to) {
  const Activation below = mode == StageMode::vjp ? stage.activation_below : Activation::linear;
  with_real_type(sums.dtype(), [&]<class T>() HWY_ATTR {
    with_activation_and_slope<T>(stage.gate, [&](auto gate) HWY_ATTR {
      map_vectors(host_data<T>(sums), host_data<T>(from), sums.size(), host_data<T>(to),
                  [=](Vector<T> z, Vector<T> factor) HWY_ATTR {
                    const Activated<T> unit = gate(z);
                    return mode == StageMode::forward ? unit.value
                                                      : activation_backward<T>(below, factor * unit.slope, z);
                  });
    });
  });
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(gate_values);

void gate_on_cpu(const Stage& stage, StageMode mode, const Matrix& sums, const Matrix& from, const Matrix& to) {
  HWY_DYNAMIC_DISPATCH(gate_values)(stage, mode, sums, from, to);
}

}  // namespace tandem
#endif
