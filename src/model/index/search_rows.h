#pragma once

#include "model/preprocess/encoding.h"
#include "tandem/model/scaling.h"
#include "tandem/neighbors/index.h"

namespace tandem {

// The rows that an index takes: `inputs`, which is encoding.apply(features), scaled and in `dtype`. Reading them throws
// DataError where the conversion would change the neighbours: for a row that underflows float32, and for a rounded
// column of whole numbers, such as times in nanoseconds, whose gaps would be lost.
std::unique_ptr<RowSource> search_rows(const Table& features, const Encoding& encoding, const Table& inputs,
                                       const Scaling& scaling, Dtype dtype, Metric metric);

}  // namespace tandem
