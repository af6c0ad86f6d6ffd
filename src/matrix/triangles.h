#pragma once

#include "core/progress.h"
#include "device/runtime/gemm.h"
#include "tandem/matrix/matrix.h"

namespace tandem {

constexpr Index panel_width = 32;  // The columns of Cholesky's factor that one step finishes.

// The steps of the operations in operations/symmetric.h, on the lower triangles of symmetric matrices.
class TriangleBackend {
 public:
  virtual ~TriangleBackend() = default;

  // Adds A'A, or A A' if `of_rows`. Each row of `sums` is a whole matrix, and takes a share of the terms.
  // A GPU only queues the work, and so never polls `should_continue`.
  virtual void add_gram(const Matrix& a, bool of_rows, const Matrix& sums,
                        const ShouldContinue& should_continue) const = 0;
  // Finishes `width` columns of the factor, given those before `first`. Diagonal blocks may wait for the last call,
  // and later columns may be changed on the way.
  virtual void factor_panel(const Matrix& system, Index first, Index width) const = 0;
  virtual void forward_substitute(const Matrix& system, const Matrix& row) const = 0;
  virtual void back_substitute(const Matrix& system, const Matrix& row) const = 0;
  virtual void add_to_diagonal(const Matrix& square, double value) const = 0;
};

// On a GPU, starts to compile the kernels of these steps and of their products.
void prepare_triangles(const Device& device, Dtype dtype);

const TriangleBackend& cpu_triangle_backend();
const TriangleBackend& gpu_triangle_backend();

inline const TriangleBackend& triangle_backend(const Matrix& matrix) {
  return matrix.device().is_cpu() ? cpu_triangle_backend() : gpu_triangle_backend();
}

struct IndexRange {
  Index begin, end;

  Index size() const { return end - begin; }
};

// The product that adds some `terms` to one tile of a Gram matrix. at(matrix, i) is the address of the i-th value.
template <class Product, class At>
Product gram_tile(const Matrix& a, bool of_rows, IndexRange rows, IndexRange cols, IndexRange terms, const Matrix& sum,
                  const At& at) {
  const Index size = of_rows ? a.rows() : a.cols();
  const auto from = [&](Index line) {
    return at(a, of_rows ? line * a.cols() + terms.begin : terms.begin * a.cols() + line);
  };
  return {.rows = rows.size(),
          .cols = cols.size(),
          .depth = terms.size(),
          .a = from(rows.begin),
          .a_stride = a.cols(),
          .transpose_a = !of_rows,
          .b = from(cols.begin),
          .b_stride = a.cols(),
          .transpose_b = of_rows,
          .c = at(sum, rows.begin * size + cols.begin),
          .c_stride = size,
          .beta = 1};
}

// The product that subtracts the earlier columns' terms from some rows of a panel: Cholesky's left-looking update.
template <class Product, class At>
Product panel_update(const Matrix& system, IndexRange rows, IndexRange panel, const At& at) {
  const Index n = system.cols();
  return {.rows = rows.size(),
          .cols = panel.size(),
          .depth = panel.begin,
          .a = at(system, rows.begin * n),
          .a_stride = n,
          .transpose_a = false,
          .b = at(system, panel.begin * n),
          .b_stride = n,
          .transpose_b = true,
          .c = at(system, rows.begin * n + panel.begin),
          .c_stride = n,
          .alpha = -1,
          .beta = 1};
}

}  // namespace tandem
