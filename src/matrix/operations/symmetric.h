#pragma once

// Symmetric positive definite systems on any device. Only lower triangles count; the rest is undefined.

#include "core/progress.h"
#include "tandem/matrix/matrix.h"

namespace tandem {

// Accumulates the Gram matrix A'A over blocks of A's rows, in an order that depends on the shape alone.
class Gram {
 public:
  Gram(Index size, const Matrix& like);
  // The number of partial sums, each a whole matrix, and the rows of a block that keep every thread busy.
  static Index copies(Index size, const Device& device);
  static Index block_rows(Index size, const Matrix& like);

  // Adds the terms of a block of rows. The first block starts a new sum.
  void add(const Matrix& block, bool is_first, const ShouldContinue& should_continue = {});
  // The storage of the result, for a caller that computes the matrix in another way.
  Matrix square() const { return sums_.row(0).reshape(size_, size_); }
  // Adds up the partial sums and returns the result, which is valid until the next call.
  Matrix total();
  // Computes A A', the Gram matrix of the rows of a whole A.
  Matrix of_rows(const Matrix& a, const ShouldContinue& should_continue = {});

 private:
  Index size_;
  Matrix sums_;
};

// `system` is a matrix S of n x n with further rows B below it. Replaces S by L, where L L' = S, and B by B / L'.
// If S is not positive definite, the last column ends up holding NaN or infinity.
void factor_cholesky(const Matrix& system, const ShouldContinue& should_continue = {});

// Replaces a row y by y / L', as factor_cholesky() does for the rows of B.
void forward_substitute(const Matrix& system, const Matrix& row);

// Replaces a row y by y / L. After factor_cholesky(), that makes a row of B into B / S.
void back_substitute(const Matrix& system, const Matrix& row);

void add_to_diagonal(const Matrix& square, double value);

}  // namespace tandem
