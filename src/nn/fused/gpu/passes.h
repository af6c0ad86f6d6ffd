#pragma once

#include "device/gpu.h"
#include "nn/fused/pass.h"

namespace tandem {

// Each of the first two is one kernel, and null for a network too large for it.
std::unique_ptr<NetworkPass> make_register_pass(const PassShape& shape);
std::unique_ptr<NetworkPass> make_tile_pass(const PassShape& shape);
std::unique_ptr<NetworkPass> make_gemm_pass(const PassShape& shape);

inline Kernel layer_kernel(const Matrix& like, const std::string& name) {
  return gpu_of(like.device()).kernel({"nn/fused/gpu/layers.cl", like.dtype()}, name);
}

}  // namespace tandem
