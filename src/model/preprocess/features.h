#pragma once

#include <variant>

#include "tandem/cluster/cluster.h"
#include "tandem/io/choose.h"
#include "tandem/model/scaling.h"
#include "tandem/nn/network.h"

namespace tandem {

// Rows of numbers for a network: a table, or a matrix that is on a GPU and need not leave it.
class Features {
 public:
  explicit Features(Table table) : rows_(std::move(table)) {}
  explicit Features(const Matrix& values);

  Index rows() const;
  Index cols() const;
  std::string source() const;
  ColumnKeys keys() const;
  // On every rank that has rows.
  bool holds_images(const Cluster& cluster) const;
  bool is_on_gpu() const { return std::holds_alternative<Matrix>(rows_); }
  // A matrix is copied to the host.
  Table table() const;

  Features select_rows(const std::vector<Index>& rows) const;
  Features slice(Index begin, Index end) const;
  Scaling fit(Scale scale, const std::vector<double>& weights, const ProgressCallback& progress,
              const Cluster& cluster) const;
  // Scaled, on the network's device and in its dtype.
  Matrix placed(const Scaling& scaling, const Network& network, const ProgressCallback& progress) const;

 private:
  std::variant<Table, Matrix> rows_;
};

// `weights` is empty, or has a positive one for each row.
Scaling fit_weighted_scaling(const Table& data, const std::vector<double>& weights, Scale scale,
                             const ProgressCallback& progress, const Cluster& cluster);

// The same for a regression's targets, which any scale but none standardises.
Scaling fit_target_scaling(const Table& targets, const std::vector<double>& weights, Scale scale,
                           const Cluster& cluster);

// The divisor of a feature that always has this value.
double constant_divisor(double value);

// Whether float32 would round the column's values by over a thousandth of their spread, or cannot hold them at all.
bool needs_float64(const Scaling& scaling, Index col);
// Of any column.
bool needs_float64(const Scaling& scaling);

// Whether every value is finite, found on the matrix's own device.
bool is_finite(const Matrix& values);

// One row, with the dtype and device of `like`.
Matrix row_like(const Matrix& like, const std::vector<double>& values);

}  // namespace tandem
