#pragma once

#include "nn/staged/stages.h"

namespace tandem {

// StageBackend::pool() on vectors of channels. It does nothing and returns false unless the stage is a maxpool of whole
// vectors, and the mode is forward or vjp.
bool maxpool_on_vectors(const Stage& stage, StageMode mode, const Matrix& in, const Matrix& from, const Matrix& to);

}  // namespace tandem
