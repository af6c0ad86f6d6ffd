#pragma once

#include "nn/coded/coding.h"
#include "tandem/nn/inputs.h"

namespace tandem {

// Checks the sizes and every code.
Coding coding_of(const CodedInputs& inputs, const Device& device);

}  // namespace tandem
