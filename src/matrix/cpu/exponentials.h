#pragma once

#include <span>

namespace tandem {

// Replaces each value by its exponential, with SIMD vectors.
void exponentiate(std::span<float> values);
void exponentiate(std::span<double> values);

}  // namespace tandem
