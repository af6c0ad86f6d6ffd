#pragma once

#include "tandem/matrix/operations.h"

namespace tandem {

// gather_rows() for int64 indices that the library made itself. They are not checked, so they need not visit the host.
Matrix rows_at(const Matrix& a, const Matrix& indices);

}  // namespace tandem
