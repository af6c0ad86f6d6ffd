#pragma once

#include <span>

namespace tandem {

// In place, on vectors.
void exponentiate(std::span<float> values);
void exponentiate(std::span<double> values);

}  // namespace tandem
