#pragma once

#include <cstdint>

#include "tandem/matrix/matrix.h"

// Operands share a device and a dtype, which is float32 or float64 unless a comment allows integers.
// The output comes last, has its final shape, and may be one of the inputs.

namespace TANDEM_PUBLIC tandem {

Matrix operator+(const Matrix& a, const Matrix& b);
Matrix operator-(const Matrix& a, const Matrix& b);
// The matrix product.
Matrix operator*(const Matrix& a, const Matrix& b);

// out = alpha * a + beta * b
void add(const Matrix& a, const Matrix& b, const Matrix& out, double alpha = 1, double beta = 1);

// out = alpha * a * b + beta * out
void multiply(const Matrix& a, const Matrix& b, const Matrix& out, const ProductOptions& options = {});

// The operations in this group change `matrix` in place. `row` is 1 x cols and `column` is rows x 1.
void add_row(const Matrix& matrix, const Matrix& row, double beta = 1);
void scale_columns(const Matrix& matrix, const Matrix& row);
void scale_rows(const Matrix& matrix, const Matrix& column);
void fill(const Matrix& matrix, double value);             // Takes integers too.
void clip(const Matrix& matrix, double low, double high);  // Leaves NaN alone.

void multiply_elements(const Matrix& a, const Matrix& b, const Matrix& out);
// The natural logarithm. Values below the dtype's smallest normal number count as that number.
void log_elements(const Matrix& a, const Matrix& out);
void sigmoid(const Matrix& a, const Matrix& out);
// out = error * y * (1 - y), where y is the sigmoid's output.
void sigmoid_gradient(const Matrix& error, const Matrix& y, const Matrix& out);
// Writes the softmax of each row to `out`, and returns the column of each row's maximum, as row_argmax() does.
Matrix softmax(const Matrix& a, const Matrix& out);

Matrix row_sums(const Matrix& a);     // rows x 1
Matrix column_sums(const Matrix& a);  // 1 x cols
// The greatest value of each row, as rows x 1. NaN counts as the greatest value.
Matrix row_maxima(const Matrix& a);

// The greatest value of each row, and its column.
struct RowMaxima {
  Matrix values;   // rows x 1
  Matrix columns;  // rows x 1, int64; the lowest column among equal values.
};
RowMaxima row_argmax(const Matrix& a);

// 1 x cols, int64: in each column, the number of rows where a equals b. Takes integers too.
Matrix count_equal(const Matrix& a, const Matrix& b);

// The remaining operations move values without arithmetic, and take integers too.

Matrix transpose(const Matrix& a);
// rows x count, with a 1 in the column that `labels` (rows x 1) gives, rounded to nearest.
Matrix one_hot(const Matrix& labels, Index count);
// Row i of `out` joins rows i - context ... i + context of `a`; the first and last rows repeat at the ends.
void stack_frames(const Matrix& a, Index context, const Matrix& out);
// Interleaves the `frames` equal parts of each row: out[i][j] = a[i][j / frames + j % frames * cols / frames].
void interleave_frames(const Matrix& a, Index frames, const Matrix& out);
// out[i] = a[indices[first + i]], for integer `indices`. Each of the three matrices may be on any device.
void gather_rows(const Matrix& a, const Matrix& indices, const Matrix& out, Index first = 0);
// 1 x count, int64: a shuffle of 0 ... count - 1 that depends on the seed alone.
Matrix random_permutation(Index count, std::uint64_t seed = 0, const Device& device = {});

}  // namespace TANDEM_PUBLIC tandem
