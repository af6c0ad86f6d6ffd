#pragma once

#include "neighbors/tree/tree.h"

namespace tandem {

void build_on_gpu(const Matrix& points, const Tree& tree);
void turn_on_gpu(const Tree& tree, const Matrix& points, const Matrix& turned);

}  // namespace tandem
