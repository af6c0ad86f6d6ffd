#pragma once

#include "core/cancellable.h"
#include "device/runtime/gemm.h"
#include "tandem/matrix/operations.h"

namespace tandem {

constexpr Index panel_width = 32;  // As in triangles.cl.

// The steps of symmetric.h's operations.
class TriangleBackend {
 public:
  virtual ~TriangleBackend() = default;

  // Adds A'A, or A A' if `of_rows`. Each row of `sums` is a whole matrix, and takes a share of the terms.
  virtual void add_gram(const Matrix& a, bool of_rows, const Matrix& sums) const = 0;
  // The same. A device that only queues the work has no time to ask in.
  virtual void add_gram_while(const Matrix& a, bool of_rows, const Matrix& sums, const GoesOn& /*goes_on*/) const {
    add_gram(a, of_rows, sums);
  }
  // Finishes `width` columns of the factor, given those before `first`. Diagonal blocks may wait for the last call,
  // and later columns may be changed on the way.
  virtual void factor_panel(const Matrix& system, Index first, Index width) const = 0;
  virtual void back_substitute(const Matrix& system, const Matrix& row) const = 0;
  virtual void add_to_diagonal(const Matrix& square, double value) const = 0;
};

const TriangleBackend& cpu_triangle_backend();
const TriangleBackend& gpu_triangle_backend();

inline const TriangleBackend& triangle_backend(const Matrix& matrix) {
  return matrix.device().is_cpu() ? cpu_triangle_backend() : gpu_triangle_backend();
}

// These two describe products within matrices. `at` gives the address of a matrix's value by its number.

struct Span {
  Index begin, end;

  Index size() const { return end - begin; }
};

// One tile of add_gram(), over some of the terms.
template <class Product, class At>
Product gram_tile(const Matrix& a, bool of_rows, Span rows, Span cols, Span terms, const Matrix& sum, const At& at) {
  const Index size = of_rows ? a.rows() : a.cols();
  const auto from = [&](Index line) {
    return at(a, of_rows ? line * a.cols() + terms.begin : terms.begin * a.cols() + line);
  };
  return {rows.size(),
          cols.size(),
          terms.size(),
          from(rows.begin),
          a.cols(),
          !of_rows,
          from(cols.begin),
          a.cols(),
          of_rows,
          at(sum, rows.begin * size + cols.begin),
          size,
          1,
          1};
}

// What the earlier columns take from some rows of a panel.
template <class Product, class At>
Product panel_update(const Matrix& system, Span rows, Span panel, const At& at) {
  const Index n = system.cols();
  return {rows.size(),
          panel.size(),
          panel.begin,
          at(system, rows.begin * n),
          n,
          false,
          at(system, panel.begin * n),
          n,
          true,
          at(system, rows.begin * n + panel.begin),
          n,
          -1,
          1};
}

}  // namespace tandem
