#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "tandem/core/progress.h"
#include "tandem/io/table.h"

namespace tandem {

enum class Scale {
  none,
  standard,  // Subtract each column's mean and divide by its population deviation, unless it is constant.
  image,     // Subtract each pixel's mean and divide by 255.
};

std::string_view to_string(Scale scale);
Scale parse_scale(std::string_view name);

// A column's value x becomes (x - offset) / divisor, computed in float64.
struct Scaling {
  Scale scale = Scale::none;
  std::vector<double> offsets;
  std::vector<double> divisors;
};

// The result does not depend on the number of threads. Cancelling throws Interrupted.
Scaling fit_scaling(const Table& data, Scale scale, const ProgressCallback& progress = {});

// The table's rows, scaled and converted to `dtype` as they are read.
std::unique_ptr<RowSource> scaled(const Table& data, const Scaling& scaling, Dtype dtype);

}  // namespace tandem
