#include "matrix/access.h"
#include "nn/fused/gpu/passes.h"

namespace tandem {
namespace {

class GpuNetworkBackend final : public NetworkBackend {
  std::unique_ptr<NetworkPass> make_pass(const PassShape& shape) const override {
    if (auto pass = make_register_pass(shape)) return pass;
    if (auto pass = make_tile_pass(shape)) return pass;
    return shape.kind == PassKind::gauss_newton ? nullptr : make_gemm_pass(shape);
  }

  void penalize(const Matrix& weights, double l2, const Evaluation& parts) const override {
    layer_kernel(weights, "penalize")({parts.loss.rows(), group_size}, weights, weights.cols(),
                                      weights_per_penalty_part, l2, parts.loss, parts.gradient,
                                      !parts.gradient.empty());
  }
};

}  // namespace

const NetworkBackend& gpu_network_backend() {
  static const GpuNetworkBackend backend;
  return backend;
}

}  // namespace tandem
