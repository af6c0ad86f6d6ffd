// Operations that reduce rows or columns: sums, counts and maxima.

#include "core/arithmetic.h"
#include "core/dispatch.h"
#include "device/profiled.h"
#include "matrix/backend.h"
#include "matrix/matrix.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

Matrix zeros(Matrix matrix) {
  fill(matrix, 0);
  return matrix;
}

// The column sums, for any element type. Adds chunks of rows until one row is left.
Matrix sum_down(Matrix sums) {
  if (sums.empty()) return zeros(sums.create(1));
  do {
    const Matrix chunks = sums.create(ceil_div(sums.rows(), rows_per_chunk));
    matrix_backend(sums).sum_column_chunks(sums, chunks);
    sums = chunks;
  } while (sums.rows() > 1);
  return sums;
}

}  // namespace

Matrix row_sums(const Matrix& a) {
  require_real(a.dtype(), "row_sums");
  if (a.empty()) return zeros(a.create(a.rows(), 1));
  const Profiled profiled("row_sums", a.dtype(), a.device(), a.bytes());
  Matrix sums = a;
  do {
    const Matrix chunks = a.create(a.rows(), ceil_div(sums.cols(), values_per_chunk));
    matrix_backend(a).sum_row_chunks(sums, chunks);
    sums = chunks;
  } while (sums.cols() > 1);
  return sums;
}

Matrix column_sums(const Matrix& a) {
  require_real(a.dtype(), "column_sums");
  const Profiled profiled("column_sums", a.dtype(), a.device(), a.bytes());
  return sum_down(a);
}

Matrix count_equal(const Matrix& a, const Matrix& b) {
  require_like(b, a.rows(), a.cols(), a, "count_equal: the second operand");
  const Profiled profiled("count_equal", a.dtype(), a.device(), 2 * a.bytes());
  const Matrix counts(ceil_div(a.rows(), rows_per_chunk), a.cols(), Dtype::int64, a.device());
  if (!a.empty()) matrix_backend(a).count_equal_in_chunks(a, b, counts);
  return sum_down(counts);
}

RowMaxima row_argmax(const Matrix& a) {
  require_real(a.dtype(), "row_argmax");
  if (a.cols() == 0) fail<ShapeError>("rows of no columns have no maximum");
  const Profiled profiled("row_argmax", a.dtype(), a.device(), a.bytes());
  RowMaxima maxima{a.create(a.rows(), 1), Matrix(a.rows(), 1, Dtype::int64, a.device())};
  if (!a.empty()) matrix_backend(a).row_argmax(a, maxima.values, maxima.columns);
  return maxima;
}

Matrix row_maxima(const Matrix& a) { return row_argmax(a).values; }

}  // namespace tandem
