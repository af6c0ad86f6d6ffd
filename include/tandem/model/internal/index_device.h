#pragma once

#include "tandem/model/compute.h"

namespace tandem {

// Opens the device that suits building an index of `rows` x `cols` values and searching it for the k nearest to
// `queries`. Each rank gives its own counts, and all choose by their means.
Device open_index_device(const ComputeOptions& compute, Dtype dtype, Index rows, Index cols, Index queries, Index k);

}  // namespace tandem
