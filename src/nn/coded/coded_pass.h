#pragma once

#include "nn/coded/coding.h"
#include "nn/fused/pass.h"

namespace tandem {

// A pass whose inputs are the values of CodedInputs, or an ordinary pass if there is no coding.
// Returns null for a Gauss-Newton product that no fused kernel can do, which includes any on codes.
std::unique_ptr<NetworkPass> make_pass(const PassShape& shape, const std::optional<Coding>& coding);

}  // namespace tandem
