#pragma once

// Finds a value that a search cannot take, and says where it is.

#include <cstdint>
#include <optional>
#include <string>

#include "tandem/matrix/matrix.h"

namespace tandem {

enum class RowRole : std::uint8_t { reference, queries };

std::string_view name_of(RowRole role);

struct OutOfRange {
  std::string position;  // "row 3, column 0 of the queries"
  double value;
};

// The first value that first_row_outside() objects to. Throws DataError if that value is NaN or infinite.
std::optional<OutOfRange> find_out_of_range(const Matrix& rows, double least, double greatest, Index first_row,
                                            RowRole role);

}  // namespace tandem
