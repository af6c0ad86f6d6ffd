#pragma once

#include "tandem/model/scaling.h"

namespace tandem {

// The result does not depend on the number of threads. Cancelling throws Interrupted.
Scaling fit_scaling(const Table& data, Scale scale, const ProgressCallback& progress = {});

// The table's rows, scaled and converted to `dtype` as they are read.
std::unique_ptr<RowSource> scaled(const Table& data, const Scaling& scaling, Dtype dtype);

}  // namespace tandem
