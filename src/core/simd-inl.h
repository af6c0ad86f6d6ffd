// Vector helpers, compiled once for each of Highway's targets. Include it after <hwy/foreach_target.h>.

#if defined(TANDEM_CORE_SIMD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_CORE_SIMD_INL_H
#undef TANDEM_CORE_SIMD_INL_H
#else
#define TANDEM_CORE_SIMD_INL_H
#endif

#include <hwy/highway.h>

#include <cmath>

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::CappedTag<T, 16>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
constexpr int lanes = static_cast<int>(hn::MaxLanes(Tag<T>()));

template <class T>
HWY_INLINE Vector<T> splat(T value) {
  return hn::Set(Tag<T>(), value);
}

template <class T>
HWY_INLINE Vector<T> load(const T* from) {
  return hn::LoadU(Tag<T>(), from);
}

template <class T>
HWY_INLINE void store(Vector<T> values, T* to) {
  hn::StoreU(values, Tag<T>(), to);
}

template <class T>
HWY_INLINE T sum_of(Vector<T> values) {
  return hn::GetLane(hn::SumOfLanes(Tag<T>(), values));
}

// a * b + c with one rounding on every target, which Highway's MulAdd does not promise.
template <class T>
HWY_INLINE Vector<T> fused(Vector<T> a, Vector<T> b, Vector<T> c) {
#if HWY_NATIVE_FMA
  return hn::MulAdd(a, b, c);
#else
  T terms[3][lanes<T>];
  store(a, terms[0]);
  store(b, terms[1]);
  store(c, terms[2]);
  for (int i = 0; i < lanes<T>; ++i) terms[2][i] = std::fma(terms[0][i], terms[1][i], terms[2][i]);
  return load(terms[2]);
#endif
}

// Stores each lane, which must hold a whole number from 0 to 255, as a byte.
template <class T>
HWY_INLINE void store_bytes(Vector<T> values, std::uint8_t* to) {
  const hn::Rebind<std::int32_t, Tag<T>> words;
  const hn::Rebind<std::uint8_t, Tag<T>> bytes;
  if constexpr (sizeof(T) == 4) {
    hn::StoreU(hn::DemoteTo(bytes, hn::ConvertTo(words, values)), bytes, to);
  } else {
    hn::StoreU(hn::DemoteTo(bytes, hn::DemoteTo(words, values)), bytes, to);
  }
}

// Bit i is set if lane i is true.
template <class T>
HWY_INLINE std::uint32_t bits_of(hn::Mask<Tag<T>> mask) {
  std::uint8_t bytes[8] = {};
  hn::StoreMaskBits(Tag<T>(), mask, bytes);
  return bytes[0] | std::uint32_t{bytes[1]} << 8;
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
