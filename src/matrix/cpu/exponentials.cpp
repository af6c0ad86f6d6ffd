#include "matrix/cpu/exponentials.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "matrix/cpu/exponentials.cpp"
#include <hwy/foreach_target.h>

#include "core/exponential-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

template <class T>
void exponentiate_as(std::span<T> values) {
  for (; values.size() >= lanes<T>; values = values.subspan(lanes<T>)) {
    store(exp_of<T>(load(values.data())), values.data());
  }
  T rest[lanes<T>] = {};
  std::ranges::copy(values, rest);
  store(exp_of<T>(load(rest)), rest);
  std::copy_n(rest, values.size(), values.begin());
}

void exponentiate_floats(std::span<float> values) { exponentiate_as(values); }
void exponentiate_doubles(std::span<double> values) { exponentiate_as(values); }

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(exponentiate_floats);
HWY_EXPORT(exponentiate_doubles);

void exponentiate(std::span<float> values) { HWY_DYNAMIC_DISPATCH(exponentiate_floats)(values); }
void exponentiate(std::span<double> values) { HWY_DYNAMIC_DISPATCH(exponentiate_doubles)(values); }

}  // namespace tandem
#endif
