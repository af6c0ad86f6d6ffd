// Operations that compute each value of their result from the inputs' values: maps and products.

#include "core/dispatch.h"
#include "device/profiled.h"
#include "matrix/backend.h"
#include "matrix/matrix.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// `input`, or a copy of it if writing `out` value by value would change values that are still to be read.
Matrix safe_for_map(const Matrix& input, const Matrix& out) {
  const bool is_same =
      input.size() == out.size() && buffer_of(input) == buffer_of(out) && byte_offset_of(input) == byte_offset_of(out);
  return is_same ? input : apart_from(input, out);
}

void map(const char* name, Map kind, const Matrix& a, const Matrix& b, const Matrix& out, double alpha = 0,
         double beta = 0) {
  require_real(a.dtype(), name);
  require_like(out, a.rows(), a.cols(), a, fmt::format("{}: the output", name));
  if (out.empty()) return;
  const Profiled profiled(name, a.dtype(), a.device(), a.bytes() + b.bytes() + out.bytes());
  matrix_backend(out).map(kind, safe_for_map(a, out), safe_for_map(b, out), out, alpha, beta);
}

void map_pairs(const char* name, Map kind, const Matrix& a, const Matrix& b, const Matrix& out, double alpha = 0,
               double beta = 0) {
  require_like(b, a.rows(), a.cols(), a, fmt::format("{}: the second operand", name));
  map(name, kind, a, b, out, alpha, beta);
}

}  // namespace

void fill(const Matrix& matrix, double value) {
  const Matrix converted = Matrix::borrow(&value, 1, 1, Dtype::float64).to(matrix.dtype());
  if (matrix.empty()) return;
  const Profiled profiled("fill", matrix.dtype(), matrix.device(), matrix.bytes());
  matrix_backend(matrix).fill(matrix, converted);
}

void add(const Matrix& a, const Matrix& b, const Matrix& out, double alpha, double beta) {
  map_pairs("add", Map::add, a, b, out, alpha, beta);
}

void multiply_elements(const Matrix& a, const Matrix& b, const Matrix& out) {
  map_pairs("multiply_elements", Map::multiply, a, b, out);
}

void sigmoid_gradient(const Matrix& error, const Matrix& y, const Matrix& out) {
  map_pairs("sigmoid_gradient", Map::sigmoid_gradient, error, y, out);
}

void log_elements(const Matrix& a, const Matrix& out) { map("log_elements", Map::log, a, {}, out); }
void sigmoid(const Matrix& a, const Matrix& out) { map("sigmoid", Map::sigmoid, a, {}, out); }

void clip(const Matrix& matrix, double low, double high) {
  if (!(low <= high)) fail<OptionError>("clip: the low limit {} is not at most the high limit {}", low, high);
  map("clip", Map::clip, matrix, {}, matrix, low, high);
}

void add_row(const Matrix& matrix, const Matrix& row, double beta) {
  require_like(row, 1, matrix.cols(), matrix, "add_row: the row");
  map("add_row", Map::add_row, matrix, row, matrix, 1, beta);
}

void scale_columns(const Matrix& matrix, const Matrix& row) {
  require_like(row, 1, matrix.cols(), matrix, "scale_columns: the row of factors");
  map("scale_columns", Map::scale_columns, matrix, row, matrix);
}

void scale_rows(const Matrix& matrix, const Matrix& column) {
  require_like(column, matrix.rows(), 1, matrix, "scale_rows: the column of factors");
  map("scale_rows", Map::scale_rows, matrix, column, matrix);
}

Matrix softmax(const Matrix& a, const Matrix& out) {
  require_real(a.dtype(), "softmax");
  require_like(out, a.rows(), a.cols(), a, "softmax: the output");
  const Profiled profiled("softmax", a.dtype(), a.device(), 2 * a.bytes());
  const RowMaxima maxima = row_argmax(a);
  if (!out.empty()) matrix_backend(out).softmax(safe_for_map(a, out), maxima.values, out);
  return maxima.columns;
}

void multiply(const Matrix& a, const Matrix& b, const Matrix& out, const ProductOptions& options) {
  require_real(a.dtype(), "multiply");
  const auto [rows, depth] = options.transpose_a ? std::pair{a.cols(), a.rows()} : std::pair{a.rows(), a.cols()};
  const auto [b_depth, cols] = options.transpose_b ? std::pair{b.cols(), b.rows()} : std::pair{b.rows(), b.cols()};
  if (depth != b_depth) fail<ShapeError>("multiply: cannot multiply {} x {} by {} x {}", rows, depth, b_depth, cols);
  require_like(b, b.rows(), b.cols(), a, "multiply: the second operand");
  require_like(out, rows, cols, a, "multiply: the output");
  if (out.empty()) return;
  const Profiled profiled("multiply", a.dtype(), a.device(), a.bytes() + b.bytes() + out.bytes());
  matrix_backend(out).multiply(apart_from(a, out), apart_from(b, out), out, options);
}

Matrix operator+(const Matrix& a, const Matrix& b) {
  Matrix sum = a.create();
  add(a, b, sum);
  return sum;
}

Matrix operator-(const Matrix& a, const Matrix& b) {
  Matrix difference = a.create();
  add(a, b, difference, 1, -1);
  return difference;
}

Matrix operator*(const Matrix& a, const Matrix& b) {
  Matrix product = a.create(a.rows(), b.cols());
  multiply(a, b, product);
  return product;
}

}  // namespace tandem
