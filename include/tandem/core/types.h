#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "tandem/core/visibility.h"

namespace TANDEM_PUBLIC tandem {

// Counts and positions of rows, columns and iterations.
using Index = std::int64_t;

// The type of the elements of a matrix.
enum class Dtype { float32, float64, int32, int64 };

std::string_view to_string(Dtype dtype);
Dtype parse_dtype(std::string_view name);  // Throws OptionError for an unknown name.

constexpr bool is_real(Dtype dtype) { return dtype == Dtype::float32 || dtype == Dtype::float64; }
constexpr std::size_t size_of(Dtype dtype) { return dtype == Dtype::float32 || dtype == Dtype::int32 ? 4 : 8; }

// The C++ types that a Dtype stands for.
template <class T>
concept Element =
    std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, std::int32_t> || std::same_as<T, std::int64_t>;

template <Element T>
constexpr Dtype dtype_of = std::floating_point<T> ? (sizeof(T) == 4 ? Dtype::float32 : Dtype::float64)
                                                  : (sizeof(T) == 4 ? Dtype::int32 : Dtype::int64);

}  // namespace TANDEM_PUBLIC tandem
