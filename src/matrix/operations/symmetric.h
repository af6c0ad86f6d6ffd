#pragma once

// Symmetric positive definite systems on any device. Only lower triangles count; the rest is undefined.

#include "core/cancellable.h"
#include "tandem/matrix/matrix.h"

namespace tandem {

// The sum of A'A over blocks of A's rows, in an order that the shape fixes.
class Gram {
 public:
  Gram(Index size, const Matrix& like);
  // The copies of the matrix that it holds, and the rows of a block that keep every thread busy.
  static Index copies(Index size, const Device& device);
  static Index block_rows(Index size, const Matrix& like);

  // The first block starts a new sum.
  void add(const Matrix& block, bool is_first, const GoesOn& goes_on = {});
  // Where the result lies, for whoever has another way to it.
  Matrix square() const { return sums_.row(0).reshape(size_, size_); }
  // Ends the sum. Valid until the next call.
  Matrix total();
  // A A' instead, of a whole A.
  Matrix of_rows(const Matrix& a, const GoesOn& goes_on = {});

 private:
  Index size_;
  Matrix sums_;
};

// `system` is a matrix S of n x n with further rows B below it. Replaces S by L, where L L' = S, and B by B / L'.
// If S is not positive definite, the last column ends up holding NaN or infinity.
void factor_cholesky(const Matrix& system, const GoesOn& goes_on = {});

// Replaces a row y by y / L. After factor_cholesky(), that makes a row of B into B / S.
void back_substitute(const Matrix& system, const Matrix& row);

void add_to_diagonal(const Matrix& square, double value);

}  // namespace tandem
