// Exponentials on vectors, good to a few units in the last place. Unlike Highway's, they overflow to infinity and
// pass NaN on. Compiled once for each target; include it after <hwy/foreach_target.h>.

#if defined(TANDEM_CORE_EXPONENTIAL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_CORE_EXPONENTIAL_INL_H
#undef TANDEM_CORE_EXPONENTIAL_INL_H
#else
#define TANDEM_CORE_EXPONENTIAL_INL_H
#endif

#include <array>
#include <limits>
#include <numbers>

#include "core/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

// e^x = power * (1 + rest), where `power` is a power of two.
template <class T>
struct Exponential {
  Vector<T> power, rest;
};

// Splits e^x by range reduction and a Taylor series. e^x must be a normal number.
template <class T>
HWY_INLINE Exponential<T> reduced_exponential(Vector<T> x) {
  constexpr int fraction_bits = std::numeric_limits<T>::digits - 1;
  // Adding `rounder` rounds to an integer and leaves that integer, plus the exponent's bias, in the low bits.
  constexpr T rounder = static_cast<T>(3ULL << (fraction_bits - 1)) + (std::numeric_limits<T>::max_exponent - 1);
  const Vector<T> rounded = hn::MulAdd(x, splat(std::numbers::log2e_v<T>), splat(rounder));
  const Vector<T> n = rounded - splat(rounder);
  const auto power_bits = hn::ShiftLeft<fraction_bits>(hn::BitCast(hn::RebindToUnsigned<Tag<T>>(), rounded));

  // Cody and Waite's split of ln 2: n times the short part is exact.
  constexpr long double ln2_short = sizeof(T) == 4 ? 0x1.62e4p-1L : 0x1.62e42feep-1L;
  constexpr auto ln2_rest = static_cast<T>(std::numbers::ln2_v<long double> - ln2_short);
  const Vector<T> r = hn::NegMulAdd(n, splat(ln2_rest), hn::NegMulAdd(n, splat(static_cast<T>(ln2_short)), x));

  constexpr int degree = sizeof(T) == 4 ? 7 : 13;
  static constexpr auto taylor = [] {
    std::array<T, degree + 1> coefficients{1};
    double factorial = 1;
    for (int i = 1; i <= degree; ++i) coefficients[i] = static_cast<T>(1 / (factorial *= i));
    return coefficients;
  }();
  Vector<T> sum = splat(taylor[degree]);
#pragma GCC unroll 16
  for (int i = degree - 1; i > 0; --i) sum = hn::MulAdd(sum, r, splat(taylor[i]));
  return {hn::BitCast(Tag<T>(), power_bits), sum * r};
}

template <class T>
HWY_INLINE Vector<T> exp_of(Vector<T> x) {
  constexpr T limit = sizeof(T) == 4 ? 87 : 708;
  const Exponential<T> e = reduced_exponential<T>(x);
  const Vector<T> value = hn::IfThenZeroElse(hn::Lt(x, splat(-limit)), hn::MulAdd(e.power, e.rest, e.power));
  return hn::IfThenElse(hn::Gt(x, splat(limit + 1)), splat(std::numeric_limits<T>::infinity()), value);
}

template <class T>
HWY_INLINE Vector<T> sigmoid_of(Vector<T> x) {
  return splat<T>(1) / (splat<T>(1) + exp_of<T>(hn::Neg(x)));
}

template <class T>
HWY_INLINE Vector<T> tanh_of(Vector<T> x) {
  const Vector<T> saturated = splat<T>(20);
  const Vector<T> size = hn::IfThenElse(hn::Gt(hn::Abs(x), saturated), saturated, hn::Abs(x));
  const Exponential<T> e = reduced_exponential<T>(size + size);
  const Vector<T> less_one = hn::MulAdd(e.power, e.rest, e.power - splat<T>(1));
  return hn::CopySignToAbs(less_one / (less_one + splat<T>(2)), x);
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
