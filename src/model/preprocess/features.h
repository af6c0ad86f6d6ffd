#pragma once

#include <variant>

#include "tandem/cluster/cluster.h"
#include "tandem/io/choose.h"
#include "tandem/model/internal/scaling.h"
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
  // Whether the rows are images of bytes, on every rank that has any.
  bool holds_images(const Cluster& cluster) const;
  bool is_on_gpu() const { return std::holds_alternative<Matrix>(rows_); }
  // The rows as a table. A matrix is copied to the host for it.
  Table table() const;
  // Some columns as a table. Only they are copied from a GPU.
  Table columns(const std::vector<Index>& cols) const;

  Features select_rows(const std::vector<Index>& rows) const;
  Features slice(Index begin, Index end) const;
  Scaling fit(Scale scale, const std::vector<double>& weights, const ProgressCallback& progress,
              const Cluster& cluster) const;
  // The rows, scaled, on the network's device and in its dtype.
  Matrix placed(const Scaling& scaling, const Network& network, const ProgressCallback& progress) const;

 private:
  std::variant<Table, Matrix> rows_;
};

// Whether every value is finite, found on the matrix's own device.
bool all_finite(const Matrix& values);

// The values as one row, with the dtype and device of `like`.
Matrix row_like(const Matrix& like, const std::vector<double>& values);

}  // namespace tandem
