#include "matrix/operations/symmetric.h"

#include "device/device.h"
#include "device/profiled.h"
#include "matrix/triangles.h"
#include "tandem/matrix/operations.h"

namespace tandem {

// On the CPU, threads share a small matrix's work by rows, each with a sum of its own.
Index Gram::copies(Index size, const Device& device) {
  return device.is_cpu() ? std::clamp<Index>((Index{1} << 23) / size / size, 1, 16) : 1;
}

Index Gram::block_rows(Index size, const Matrix& like) {
  const Device& device = like.device();
  const Index most = std::max<Index>(1, work_space_values(device, like.dtype(), 8, 256 << 20) / size);
  return device.is_cpu() ? std::min(most, 512 * copies(size, device)) : most;
}

Gram::Gram(Index size, const Matrix& like)
    : size_(size), sums_(copies(size, like.device()), size * size, like.dtype(), like.device(), "a Gram matrix") {}

void Gram::add(const Matrix& block, bool is_first, const ShouldContinue& should_continue) {
  const Profiled profiled("gram", block.dtype(), block.device(), block.bytes() + sums_.bytes());
  if (is_first) fill(sums_, 0);
  triangle_backend(block).add_gram(block, false, sums_, should_continue);
}

Matrix Gram::total() {
  for (Index copy = 1; copy < sums_.rows(); ++copy) tandem::add(sums_.row(0), sums_.row(copy), sums_.row(0));
  return square();
}

Matrix Gram::of_rows(const Matrix& a, const ShouldContinue& should_continue) {
  const Profiled profiled("gram", a.dtype(), a.device(), a.bytes() + sums_.bytes());
  fill(sums_, 0);
  triangle_backend(a).add_gram(a, true, sums_, should_continue);
  return total();
}

void factor_cholesky(const Matrix& system, const ShouldContinue& should_continue) {
  const Profiled profiled("cholesky", system.dtype(), system.device(), system.bytes());
  for (Index first = 0; first < system.cols() && (!should_continue || should_continue()); first += panel_width) {
    triangle_backend(system).factor_panel(system, first, std::min(panel_width, system.cols() - first));
  }
}

void forward_substitute(const Matrix& system, const Matrix& row) {
  triangle_backend(row).forward_substitute(system, row);
}

void back_substitute(const Matrix& system, const Matrix& row) { triangle_backend(row).back_substitute(system, row); }

void add_to_diagonal(const Matrix& square, double value) { triangle_backend(square).add_to_diagonal(square, value); }

}  // namespace tandem
