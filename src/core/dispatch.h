#pragma once

#include <string_view>

#include "core/fail.h"
#include "tandem/core/types.h"

namespace tandem {

inline void require_real(Dtype dtype, std::string_view caller) {
  if (!is_real(dtype)) fail<DtypeError>("{}: needs float32 or float64, got {}", caller, to_string(dtype));
}

// Calls body<T>() with the C++ type of `dtype`, which the caller has checked to be float32 or float64.
template <class Body>
decltype(auto) with_real_type(Dtype dtype, Body&& body) {
  if (dtype == Dtype::float32) return body.template operator()<float>();
  return body.template operator()<double>();
}

// Calls body<T>() with the C++ type of any `dtype`.
template <class Body>
decltype(auto) with_element_type(Dtype dtype, Body&& body) {
  if (dtype == Dtype::int32) return body.template operator()<std::int32_t>();
  if (dtype == Dtype::int64) return body.template operator()<std::int64_t>();
  return with_real_type(dtype, body);
}

}  // namespace tandem
