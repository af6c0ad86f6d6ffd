#include "nn/normalized/adamw.h"

#include "core/dispatch.h"
#include "matrix/item_kernels.h"
#include "nn/pack/schedule.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

template <class real>
struct AdamWKernels : HostItem {
#include "nn/normalized/adamw.cl"
};

}  // namespace

AdamW::AdamW(const NormalizedNetwork& network, double decay)
    : parameters_(network.parameters()), moments_(parameters_.create(2)), decay_(decay) {
  fill(moments_, 0);
  const Index count = parameters_.cols();
  std::vector<double> shares(count, 1);
  shares.resize(2 * count, 0);
  for (const Stage& stage : network.weighted_stages()) {
    std::fill(&shares[count + stage.first_parameter], &shares[count + stage.first_bias()], 1);
    // A normalisation cancels these biases, so their gradient is only rounding, which Adam would blow up.
    if (stage.is_normalized) std::fill_n(&shares[stage.first_bias()], stage.filters(), 0);
  }
  shares_ = Matrix(2, count, shares).to(parameters_.dtype()).to(parameters_.device());
}

void AdamW::update(const Matrix& gradient, Index step, double rate) const {
  constexpr double beta1 = 0.9, beta2 = 0.99;
  const double correction = adam_correction(step, beta1, beta2);
  with_real_type(parameters_.dtype(), [&]<class T>() {
    run_items<&AdamWKernels<T>::update_parameters>(
        parameters_.device(), {"nn/normalized/adamw.cl", parameters_.dtype()}, "update_parameters", parameters_.cols(),
        parameters_, moments_, gradient.rows() == 1 ? gradient : column_sums(gradient), shares_, rate * correction,
        rate * decay_, beta1, beta2);
  });
}

}  // namespace tandem
