#pragma once

#include "neighbors/tree.h"

namespace tandem {

void build_on_gpu(const Matrix& points, const Tree& tree);

}  // namespace tandem
