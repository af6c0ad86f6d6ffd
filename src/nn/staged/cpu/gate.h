#pragma once

#include "nn/staged/stages.h"

namespace tandem {

// StageBackend::gate() with SIMD vectors.
void gate_on_cpu(const Stage& stage, StageMode mode, const Matrix& sums, const Matrix& from, const Matrix& to);

}  // namespace tandem
