#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "tandem/core/progress.h"
#include "tandem/io/table.h"

namespace TANDEM_PUBLIC tandem {

enum class Scale {
  none,
  // Subtract each column's mean and divide by its population deviation. A column that is constant but for rounding is
  // divided by 1, or by its magnitude if that is far from 1.
  standard,
  image,  // Subtract each pixel's mean and divide by 255.
  // Subtract each column's median, divide by its interquartile range, and squash what lies far out, so that a wild cell
  // does no harm. It is for networks on tables. docs/tables.md has the rules.
  robust,
};

std::string_view to_string(Scale scale);
Scale parse_scale(std::string_view name);

// A column's value x becomes (x - offset) / divisor, computed in float64. Scale::robust then squashes it.
struct Scaling {
  Scale scale = Scale::none;
  std::vector<double> offsets;
  std::vector<double> divisors;
  std::vector<Index> code_columns = {};  // These hold categories' codes, which are never squashed.
  // Empty, or one for each column. If a column's is above 0, its logarithm is scaled in place of its value. Below that
  // floor the logarithm goes on along its tangent, so that a later 0 or a negative value still has one. Only
  // Scale::standard has logarithms, and only of numbers.
  std::vector<double> log_floors = {};
};

}  // namespace TANDEM_PUBLIC tandem
