#pragma once

#include <vector>

#include "tandem/matrix/matrix.h"

namespace tandem {

// `count` of the points, which are on the CPU. Each is the farthest from those before it (Gonzalez 1985), once the
// columns are multiplied by `scales`, so the edges of a design get their share.
Matrix spread_out(const Matrix& points, const std::vector<double>& scales, Index count);

}  // namespace tandem
