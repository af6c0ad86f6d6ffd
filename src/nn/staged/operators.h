#pragma once

#include "nn/staged/stages.h"

namespace tandem {

std::vector<Stage> stages_of(const Layers& layers);
// `like` has the shape, the type and the device of the network's parameters.
std::unique_ptr<StageOperator> make_operator(const Stage& stage, const Matrix& like);

}  // namespace tandem
