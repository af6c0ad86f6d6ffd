// Cosines and sines on vectors, with an absolute error of a few units in the last place of 1. Compiled once for each
// target; include it after <hwy/foreach_target.h>.

#if defined(TANDEM_CORE_COSINE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_CORE_COSINE_INL_H
#undef TANDEM_CORE_COSINE_INL_H
#else
#define TANDEM_CORE_COSINE_INL_H
#endif

#include <array>
#include <numbers>

#include "core/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

// sin(2 pi x) for |x| <= 1 / 4, by its Taylor series.
template <class T>
HWY_INLINE Vector<T> sine_within_quarter_turn(Vector<T> x) {
  constexpr int terms = sizeof(T) == 4 ? 6 : 11;
  static constexpr auto taylor = [] {
    constexpr long double turn = 2 * std::numbers::pi_v<long double>;
    std::array<T, terms> coefficients{};
    long double term = turn;
    for (int i = 0; i < terms; ++i, term *= -turn * turn / (2 * i * (2 * i + 1)))
      coefficients[i] = static_cast<T>(term);
    return coefficients;
  }();
  const Vector<T> square = x * x;
  Vector<T> sum = splat(taylor[terms - 1]);
#pragma GCC unroll 16
  for (int i = terms - 2; i >= 0; --i) sum = hn::MulAdd(sum, square, splat(taylor[i]));
  return sum * x;
}

template <class T>
struct CosineAndSine {
  Vector<T> cosine, sine;
};

// Of the angle 2 pi turns. An angle in turns is reduced without any rounding.
template <class T>
HWY_INLINE CosineAndSine<T> cosine_and_sine_of_turns(Vector<T> turns) {
  const Vector<T> quarter = splat<T>(0.25);
  const Vector<T> rest = turns - hn::Round(turns);
  const Vector<T> to_quarter = quarter - hn::Abs(rest);
  return {sine_within_quarter_turn<T>(to_quarter),
          sine_within_quarter_turn<T>(hn::CopySignToAbs(quarter - hn::Abs(to_quarter), rest))};
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
