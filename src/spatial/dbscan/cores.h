#pragma once

// Which of the held rows are core: a Kind (dbscan.cl) for each, as a column on the CPU. Both are collective.

#include "spatial/dbscan/row_search.h"

namespace tandem {

Matrix cores_by_count(const RowSearch& search, Index min_samples);
// The weights are those of the rows that this rank gave.
Matrix cores_by_weight(const RowSearch& search, Index min_samples, std::span<const double> given);

}  // namespace tandem
