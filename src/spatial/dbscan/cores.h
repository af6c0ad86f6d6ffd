#pragma once

// Which of the rows that this rank gave are core: a Kind (dbscan.cl) for each, as a column on the CPU. Both are collective.

#include "spatial/dbscan/row_search.h"

namespace tandem {

Matrix cores_by_count(const RowSearch& search, Index min_samples);
Matrix cores_by_weight(const RowSearch& search, Index min_samples, std::span<const double> weights);

}  // namespace tandem
