#pragma once

#include <cstdint>

#include "device/runtime/gemm.h"
#include "tandem/matrix/matrix.h"

namespace tandem {

// The operations that compute each value from the matching values of their inputs.
enum class Map : std::uint8_t {
  add,
  multiply,
  log,
  sigmoid,
  sigmoid_gradient,
  clip,
  add_row,
  scale_columns,
  scale_rows
};

// The operations that move values without arithmetic.
enum class Move : std::uint8_t { transpose, stack_frames, interleave_frames, gather_rows, one_hot };

// Long sums are sums of the sums of chunks, which is accurate, parallel and the same on every run.
constexpr Index values_per_chunk = 2048;
constexpr Index rows_per_chunk = 128;

// Operands are checked and on this back end's device, and `out` is not empty.
// `out` overlaps no input, except that it may be the very same values in map() and softmax().
class MatrixBackend {
 public:
  virtual ~MatrixBackend() = default;

  // `value` is 1 x 1, on the CPU.
  virtual void fill(const Matrix& out, const Matrix& value) const = 0;
  // For clip, alpha and beta are the limits.
  virtual void map(Map kind, const Matrix& a, const Matrix& b, const Matrix& out, double alpha, double beta) const = 0;
  // `count` is the context, the number of frames, or the rows of `a` for gather_rows, which clamps its indices to
  // them so that it is safe unchecked. `indices` (int64) are for gather_rows and one_hot.
  virtual void move(Move kind, const Matrix& a, const Matrix& indices, Index count, const Matrix& out) const = 0;
  virtual void multiply(const Matrix& a, const Matrix& b, const Matrix& out, const ProductOptions& options) const = 0;

  virtual void row_argmax(const Matrix& a, const Matrix& maxima, const Matrix& columns) const = 0;
  virtual void softmax(const Matrix& a, const Matrix& maxima, const Matrix& out) const = 0;
  // `out` is rows x chunks.
  virtual void sum_row_chunks(const Matrix& a, const Matrix& out) const = 0;
  // `out` is chunks x cols, for a sum and for a count.
  virtual void sum_column_chunks(const Matrix& a, const Matrix& out) const = 0;
  virtual void count_equal_in_chunks(const Matrix& a, const Matrix& b, const Matrix& out) const = 0;
};

// The product of whole matrices as a Gemm, with pointers from `address_of(matrix)`.
template <class Product, class AddressOf>
Product gemm_of(const Matrix& a, const Matrix& b, const Matrix& out, const ProductOptions& options,
                AddressOf address_of) {
  return {.rows = out.rows(),
          .cols = out.cols(),
          .depth = options.transpose_a ? a.rows() : a.cols(),
          .a = address_of(a),
          .a_stride = a.cols(),
          .transpose_a = options.transpose_a,
          .b = address_of(b),
          .b_stride = b.cols(),
          .transpose_b = options.transpose_b,
          .c = address_of(out),
          .c_stride = out.cols(),
          .alpha = options.alpha,
          .beta = options.beta};
}

const MatrixBackend& cpu_matrix_backend();
const MatrixBackend& gpu_matrix_backend();

inline const MatrixBackend& matrix_backend(const Matrix& matrix) {
  return matrix.device().is_cpu() ? cpu_matrix_backend() : gpu_matrix_backend();
}

}  // namespace tandem
