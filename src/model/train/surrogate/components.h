#pragma once

#include "tandem/matrix/matrix.h"

namespace tandem {

// Up to `most` principal directions of centred rows, as orthonormal rows, with the greatest variance first. Directions
// that hold nothing but rounding are left out.
Matrix principal_directions(const Matrix& rows, Index most);

}  // namespace tandem
