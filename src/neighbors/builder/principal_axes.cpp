// Decides from a sample whether a tree should be rotated onto its points' principal axes.

#include <cmath>
#include <numeric>

#include "neighbors/builder.h"

namespace tandem {
namespace {

constexpr Index sample_rows = 1024;
// With fewer rows or columns, choosing a rotation would cost more than it can gain.
constexpr Index fewest_rows = 16384;
constexpr Index fewest_cols = 4;
// How many times less room the rows must take along the axes than along the columns.
constexpr double least_gain = 16;

using SquareMatrix = std::vector<std::vector<double>>;

struct PrincipalAxis {
  double deviation;
  std::vector<double> direction;
};

// Subtracts the columns' means from the sample, and returns them.
std::vector<double> center(std::vector<double>& values, Index cols) {
  std::vector<double> means(cols);
  for (Index at = 0; at < std::ssize(values); at += cols) {
    for (Index col = 0; col < cols; ++col) means[col] += values[at + col] / sample_rows;
  }
  for (Index at = 0; at < std::ssize(values); at += cols) {
    for (Index col = 0; col < cols; ++col) values[at + col] -= means[col];
  }
  return means;
}

SquareMatrix covariance_of(const std::vector<double>& centered, Index cols) {
  SquareMatrix covariance(cols, std::vector<double>(cols));
  for (Index at = 0; at < std::ssize(centered); at += cols) {
    for (Index i = 0; i < cols; ++i) {
      const double weight = centered[at + i] / sample_rows;
      for (Index j = 0; j < cols; ++j) covariance[i][j] += weight * centered[at + j];
    }
  }
  return covariance;
}

// The axes, widest first, by Jacobi's method. They are orthonormal even before it converges, which is all that counts.
std::vector<PrincipalAxis> principal_axes(SquareMatrix covariance) {
  const std::size_t cols = covariance.size();
  std::vector<PrincipalAxis> axes(cols, {0, std::vector<double>(cols)});
  for (std::size_t i = 0; i < cols; ++i) axes[i].direction[i] = 1;
  for (int sweep = 0; sweep < 5; ++sweep) {
    for (std::size_t p = 0; p < cols; ++p) {
      for (std::size_t q = p + 1; q < cols; ++q) {
        const double angle = std::atan2(2 * covariance[p][q], covariance[p][p] - covariance[q][q]) / 2;
        const auto rotate = [c = std::cos(angle), s = std::sin(angle)](double& x, double& y) {
          std::tie(x, y) = std::pair(c * x + s * y, c * y - s * x);
        };
        for (std::size_t i = 0; i < cols; ++i) rotate(covariance[p][i], covariance[q][i]);
        for (std::size_t i = 0; i < cols; ++i) rotate(covariance[i][p], covariance[i][q]);
        for (std::size_t i = 0; i < cols; ++i) rotate(axes[p].direction[i], axes[q].direction[i]);
      }
    }
  }
  for (std::size_t i = 0; i < cols; ++i) axes[i].deviation = std::sqrt(std::max(0.0, covariance[i][i]));
  std::ranges::stable_sort(axes, std::greater(), &PrincipalAxis::deviation);
  return axes;
}

// Whether the axes shrink the sample's volume by least_gain. Widths below `finest` are never split, so do not count.
bool gains_enough(const SquareMatrix& covariance, const std::vector<PrincipalAxis>& axes, double finest) {
  double log_gain = 0;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    log_gain += std::log(std::max(std::sqrt(covariance[i][i]), finest) / std::max(axes[i].deviation, finest));
  }
  return log_gain >= std::log(least_gain);
}

// A walk visits all of a clump that RotationSlack blurs, such as duplicates or far-off rows. A clump with a share s of
// the rows costs the average query s^2 of them, which should stay within a leaf.
bool has_clumps(const std::vector<double>& centered, const std::vector<double>& distances, const Matrix& points) {
  const Index cols = points.cols();
  const RotationSlack::Line slack = RotationSlack(cols, points.dtype()).near;
  double blurred = 0;
  for (Index row = 0; row < sample_rows; ++row) {
    const double* point = &centered[row * cols];
    const double blur = std::sqrt(slack.margin * std::inner_product(point, point + cols, point, 0.0) + slack.floor);
    blurred += distances[row] < blur;
  }
  return std::pow(blurred / sample_rows, 2) * static_cast<double>(points.rows()) > tree_width;
}

Matrix rotation_of(const std::vector<double>& means, const std::vector<PrincipalAxis>& axes, Dtype dtype) {
  const Index cols = std::ssize(means);
  Matrix rotation(1 + cols, rotation_pitch(cols), dtype);
  rotation.generate([&](Index row, Index at) {
    return at >= cols ? 0 : row == 0 ? means[at] : axes[at].direction[row - 1];
  });
  return rotation;
}

}  // namespace

std::optional<RotationChoice> choose_rotation(const Matrix& points) {
  const Index cols = points.cols();
  if (points.rows() < fewest_rows || cols < fewest_cols || cols > most_rotated_cols) return std::nullopt;
  const Matrix sample = sample_of(points, sample_rows);
  std::vector<double> centered = sample.to_vector<double>();
  const std::vector<double> means = center(centered, cols);
  const SquareMatrix covariance = covariance_of(centered, cols);
  const std::vector<PrincipalAxis> axes = principal_axes(covariance);
  if (!gains_enough(covariance, axes, 1e-6 * axes[0].deviation)) return std::nullopt;

  std::vector<double> distances = sample_distances(sample, sample, 1, /*excludes_own_row=*/true).to_vector<double>();
  if (has_clumps(centered, distances, points)) return std::nullopt;

  // The deviation within a leaf where the rows are dense, if they fill so many dimensions.
  std::ranges::nth_element(distances, distances.begin() + sample_rows / 4);
  const auto leaf_deviation = [&](Index dimensions) {
    const double samples_in_leaf = double{tree_width * sample_rows} / static_cast<double>(points.rows());
    return distances[sample_rows / 4] * std::pow(samples_in_leaf, 1 / static_cast<double>(dimensions)) / 2;
  };
  Index wide_axes = 1;
  while (wide_axes < cols && axes[wide_axes].deviation > leaf_deviation(wide_axes)) ++wide_axes;
  if (!gains_enough(covariance, axes, leaf_deviation(wide_axes))) return std::nullopt;

  // Rotated coordinates can be longer than the given ones, and must not overflow either.
  const double largest = largest_coordinate(points.dtype(), cols) / (4 * std::sqrt(static_cast<double>(cols)));
  if (first_row_outside(points, 0, largest)) return std::nullopt;
  return RotationChoice{rotation_of(means, axes, points.dtype()), std::min(cols, wide_axes + 1)};
}

}  // namespace tandem
