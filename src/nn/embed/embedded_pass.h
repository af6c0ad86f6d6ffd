#pragma once

#include <optional>

#include "nn/coded/coding.h"
#include "nn/fused/pass.h"

namespace tandem {

// A pass through `embed` or `gaussian` and then the shape's layers, whose parameters follow its own. If there is a
// coding, the inputs are the values of CodedInputs. Returns null for a Gauss-Newton product.
std::unique_ptr<NetworkPass> make_embedded_pass(const Layer& first, const PassShape& shape,
                                                const std::optional<Coding>& coding);

}  // namespace tandem
