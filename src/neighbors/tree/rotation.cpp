#include "neighbors/tree/rotation.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tandem {
namespace {

double rotation_error(Index cols, Dtype dtype) {
  const auto d = static_cast<double>(cols);
  return (d + 2) * (std::sqrt(d) + 1) * unit_roundoff(dtype);
}

}  // namespace

RotationSlack::RotationSlack(Index cols, Dtype dtype) {
  const double e = rotation_error(cols, dtype);
  const double c = rotation_error(cols, Dtype::float32);
  const double floor = 8192 * static_cast<double>(cols) * least_normal(dtype);
  near = {1 - 0x1p-7, 2048 * e * e, floor};
  far = {1 - 8 * c, 4 * e * e / c, floor / c};
}

bool is_valid_rotation(const Matrix& rotation, double largest) {
  const Index cols = rotation.rows() - 1;
  const std::vector<double> values = rotation.to_vector<double>();
  const auto row = [&](Index number) { return &values[number * rotation.cols()]; };
  double squared_error = 0;
  for (Index i = 1; i <= cols; ++i) {
    for (Index j = 1; j <= cols; ++j) {
      squared_error += std::pow(std::inner_product(row(i), row(i) + cols, row(j), i == j ? -1.0 : 0.0), 2);
    }
  }
  return std::sqrt(squared_error) <= rotation_error(cols, Dtype::float32) &&
         std::all_of(row(0), row(1), [&](double x) { return std::abs(x) <= largest; });
}

}  // namespace tandem
