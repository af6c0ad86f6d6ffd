#include "model/preprocess/features.h"

#include <cmath>

#include "device/launch.h"
#include "distributed/collectives.h"
#include "matrix/matrix.h"
#include "model/preprocess/blocks.h"
#include "model/preprocess/squash.h"
#include "tandem/io/internal/choose.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// Subtracts each offset in two parts, its rounded value and the rest, so that float32 keeps a column far from zero.
Matrix centered(const Matrix& values, std::vector<double> offsets) {
  Matrix result = values.clone();
  for (int part = 0; part < 2; ++part) {
    const Matrix rounded = row_like(values, offsets);
    add_row(result, rounded, -1);
    std::ranges::transform(offsets, rounded.to_vector<double>(), offsets.begin(), std::minus());
  }
  return result;
}

void squash_on_gpu(const Matrix& values) {
  if (values.empty()) return;
  gpu_of(values.device())
      .kernel({"model/preprocess/squash.cl", values.dtype()}, "squash")(grid_of_items(values.size()), values,
                                                                        values.size(), squash_knee, squash_reach);
}

std::vector<double> column_means(const Matrix& values) {
  std::vector<double> means = column_sums(values).to_vector<double>();
  for (double& mean : means) mean /= static_cast<double>(values.rows());
  return means;
}

// Measures about the first row, as fit_scaling() does, so that a constant column has no spread at all. Gives nothing,
// and leaves the fit to the host, if a column's squares leave the dtype's range or its spread may be mere rounding.
std::optional<Scaling> fit_on_device(const Matrix& values, Scale scale) {
  Scaling scaling{scale, std::vector<double>(values.cols(), 0), std::vector<double>(values.cols(), 1)};
  if (scale == Scale::none) return scaling;
  const std::vector<double> first_row = scaling.offsets = values.row(0).to_vector<double>();
  std::ranges::transform(scaling.offsets, column_means(centered(values, scaling.offsets)), scaling.offsets.begin(),
                         std::plus());
  const Matrix squares = centered(values, scaling.offsets);
  multiply_elements(squares, squares, squares);
  const std::vector<double> variances = column_means(squares);
  const double rounding = values.dtype() == Dtype::float32 ? 0x1p-22 : 0x1p-47;
  for (Index col = 0; col < values.cols(); ++col) {
    const double deviation = std::sqrt(variances[col]);
    const bool is_constant =
        deviation == 0 && scaling.offsets[col] == first_row[col] && constant_divisor(first_row[col]) == 1;
    const bool is_clear = deviation > std::max(0x1p-50, rounding * std::abs(scaling.offsets[col]));
    if (!std::isfinite(deviation) || (scale == Scale::standard && !is_constant && !is_clear)) return std::nullopt;
    if (is_clear) scaling.divisors[col] = deviation;
    if (scale == Scale::image) scaling.divisors[col] = 255;
  }
  return scaling;
}

}  // namespace

bool all_finite(const Matrix& values) {
  const Matrix zeros = values.create();
  add(values, values, zeros, 0, 0);  // Zero times infinity is NaN.
  return row_sums(column_sums(zeros)).at(0, 0) == 0;
}

Matrix row_like(const Matrix& like, const std::vector<double>& values) {
  return Matrix(1, std::ssize(values), values).to(like.dtype()).to(like.device());
}

Features::Features(const Matrix& values) : rows_(values) {
  // Only a table reads integers, and can say where a bad value is.
  if (values.device().is_cpu() || !is_real(values.dtype()) || !all_finite(values)) rows_ = Table(values);
}

Index Features::rows() const {
  return std::visit([](const auto& rows) { return rows.rows(); }, rows_);
}

Index Features::cols() const {
  return std::visit([](const auto& rows) { return rows.cols(); }, rows_);
}

std::string Features::source() const {
  const auto* table = std::get_if<Table>(&rows_);
  return table != nullptr ? table->source() : "the matrix";
}

ColumnKeys Features::keys() const {
  const auto* table = std::get_if<Table>(&rows_);
  return column_keys(table != nullptr ? *table : Table(Matrix(0, cols())));
}

bool Features::holds_images(const Cluster& cluster) const {
  const auto* table = std::get_if<Table>(&rows_);
  return !is_true_anywhere(cluster, rows() > 0 && (table == nullptr || !table->holds_images()));
}

Table Features::table() const {
  return std::visit([](const auto& rows) { return Table(rows); }, rows_);
}

Table Features::columns(const std::vector<Index>& cols) const {
  if (const auto* table = std::get_if<Table>(&rows_)) return table->select_columns(cols);
  const Matrix by_column = transpose(std::get<Matrix>(rows_));
  const Matrix chosen = by_column.create(std::ssize(cols));
  gather_rows(by_column, Matrix(1, std::ssize(cols), cols), chosen);
  return Table(transpose(chosen));
}

Features Features::select_rows(const std::vector<Index>& rows) const {
  if (const auto* table = std::get_if<Table>(&rows_)) return Features(table->select_rows(rows));
  const auto& values = std::get<Matrix>(rows_);
  const Matrix chosen = values.create(std::ssize(rows));
  gather_rows(values, Matrix(1, std::ssize(rows), rows), chosen);
  return Features(chosen);
}

Features Features::slice(Index begin, Index end) const {
  return std::visit([&](const auto& rows) { return Features(rows.slice(begin, end)); }, rows_);
}

Scaling Features::fit(Scale scale, const std::vector<double>& weights, const ProgressCallback& progress,
                      const Cluster& cluster) const {
  if (is_on_gpu() && weights.empty() && scale != Scale::robust) {
    if (const std::optional<Scaling> scaling = fit_on_device(std::get<Matrix>(rows_), scale)) return *scaling;
  }
  return fit_scaling(table(), scale, weights, progress, cluster);
}

Matrix Features::placed(const Scaling& scaling, const Network& network, const ProgressCallback& progress) const {
  // Matrices have no logarithm, so the host takes it.
  if (const auto* values = std::get_if<Matrix>(&rows_); values != nullptr && !has_logarithms(scaling)) {
    Matrix result = *values;
    if (scaling.scale != Scale::none) {
      std::vector<double> factors = scaling.divisors;
      for (double& factor : factors) factor = 1 / factor;
      result = centered(result, scaling.offsets);
      scale_columns(result, row_like(result, factors));
      if (scaling.scale == Scale::robust) squash_on_gpu(result);
    }
    result = result.to(network.dtype());
    return result.device() == network.device() ? result : result.to(network.device());
  }
  const Table on_host = table();
  const std::unique_ptr<RowSource> blocks = scaled(on_host, scaling, network.dtype());
  Matrix all(rows(), cols(), network.dtype(), network.device(), source());
  for_each_block(rows(), cols(), "reading", progress, [&](Index begin, Index end) {
    if (all.device().is_cpu()) return read_scaled(on_host, scaling, begin, all.slice(begin, end));
    all.copy_from(blocks->read(begin, end), {.at = begin});
  });
  return all;
}

}  // namespace tandem
