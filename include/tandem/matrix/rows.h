#pragma once

#include <span>
#include <utility>

#include "tandem/matrix/matrix.h"

namespace TANDEM_PUBLIC tandem {

// Rows that are read a block at a time, so that a matrix and a file larger than memory look alike.
class RowSource {
 public:
  virtual ~RowSource() = default;

  virtual Index rows() const = 0;
  virtual Index cols() const = 0;
  virtual Dtype dtype() const = 0;
  // Rows [begin, end), on any device. The result may be a view, and the caller must not change it.
  virtual Matrix read(Index begin, Index end) const = 0;
};

// The rows of a matrix as a source. Reading gives views.
class MatrixSource final : public RowSource {
 public:
  explicit MatrixSource(Matrix matrix) : matrix_(std::move(matrix)) {}

  Index rows() const override { return matrix_.rows(); }
  Index cols() const override { return matrix_.cols(); }
  Dtype dtype() const override { return matrix_.dtype(); }
  Matrix read(Index begin, Index end) const override { return matrix_.slice(begin, end); }

 private:
  Matrix matrix_;
};

// All of a source as one matrix on `device`, read in blocks. The caller must not change the result.
Matrix read_all(const RowSource& source, const Device& device = {});

// Takes results a block of rows at a time, in order.
class RowSink {
 public:
  virtual ~RowSink() = default;

  // `parts` are matrices on the CPU with equal row counts, such as indices and distances. They are valid only
  // during the call. A result of no rows is one call with empty parts.
  virtual void write(Index first_row, std::span<const Matrix> parts) = 0;
};

}  // namespace TANDEM_PUBLIC tandem
