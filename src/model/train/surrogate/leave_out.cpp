#include "model/train/surrogate/leave_out.h"

#include "matrix/item_kernels.h"
#include "matrix/operations/symmetric.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

struct LeaveOutKernels : HostItem {
  using real = double;
#include "model/train/surrogate/leave_out.cl"
};

Matrix diagonal_blocks_of(const Matrix& whitened, Index orders) {
  const Matrix blocks = whitened.create({}, orders);
  run_items<&LeaveOutKernels::diagonal_blocks>(blocks.device(), {"model/train/surrogate/leave_out.cl", Dtype::float64},
                                               "diagonal_blocks", blocks.size(), whitened, whitened.cols(), orders,
                                               blocks);
  return blocks.to(Device());
}

// Solves block * errors = sides for each row, and keeps the errors of its values.
Matrix solve_blocks(const Matrix& blocks, const Matrix& sides, const Matrix& factors) {
  const Index orders = blocks.cols(), outputs = sides.cols();
  Matrix errors(blocks.rows() / orders, outputs, Dtype::float64);
  const Matrix system(orders + 1, orders, Dtype::float64), first_of_inverse = system.row(orders);
  for (Index row = 0, first = 0; row < errors.rows(); ++row, first += orders) {
    system.copy_from(blocks, {first, first + orders});
    fill(first_of_inverse, 0);
    first_of_inverse.values<double>()[0] = 1 / factors.values<double>()[first];
    factor_cholesky(system);
    back_substitute(system, first_of_inverse);
    multiply(first_of_inverse, sides.slice(first, first + orders), errors.row(row));
  }
  return errors;
}

}  // namespace

Index rows_to_leave_out(const Samples& samples) {
  return std::min(samples.rows(), std::max<Index>(400, 2000 / samples.orders()));
}

Matrix left_out_by_weights(const Matrix& whitened, const Matrix& weights, const Matrix& factors, Index orders) {
  return solve_blocks(diagonal_blocks_of(whitened, orders), transpose(weights.to(Device())), factors);
}

Matrix left_out_by_leverage(const Matrix& whitened, const Matrix& residuals, const Matrix& factors, Index orders) {
  const Matrix blocks = diagonal_blocks_of(whitened, orders);
  // Rounding can lift the leverage of a lone row over 1.
  const double one = 1e-9 + std::max(1.0, std::ranges::max(blocks.values<double>()));
  for (Index at = 0; double& entry : blocks.values<double>()) {
    entry = (at / orders % orders == at % orders ? one : 0) - entry;
    ++at;
  }
  return solve_blocks(blocks, residuals.to(Device()), factors);
}

}  // namespace tandem
