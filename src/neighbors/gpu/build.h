#pragma once

#include "neighbors/tree/tree.h"

namespace tandem {

void build_on_gpu(const Matrix& points, const Tree& tree);
void rotate_on_gpu(const Tree& tree, const Matrix& points, const Matrix& rotated);

}  // namespace tandem
