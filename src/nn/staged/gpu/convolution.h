#pragma once

#include "nn/staged/stages.h"

namespace tandem {

std::unique_ptr<Convolution> make_gpu_convolution(const Stage& stage, const Matrix& like);

}  // namespace tandem
