#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

namespace tandem {

// rules.cl as C++, for one floating-point type.
template <class real>
struct Rules {
  using i64 = std::int64_t;
  using u64 = std::uint64_t;
  static constexpr real REAL_MIN = std::numeric_limits<real>::min();
  static constexpr real REAL_NAN = std::numeric_limits<real>::quiet_NaN();

  static bool is_finite(real x) { return std::abs(x) <= std::numeric_limits<real>::max(); }
  static real fabs(real x) { return std::abs(x); }
  static real fmin(real x, real y) { return x < y ? x : y; }
  static real fmax(real x, real y) { return x > y ? x : y; }
  static real pow(real x, real y) { return std::pow(x, y); }
  static real sqrt(real x) { return std::sqrt(x); }

#define TD_FUNCTION static
#define TD_GLOBAL
#include "optim/rules.cl"
#undef TD_FUNCTION
#undef TD_GLOBAL
};

}  // namespace tandem
