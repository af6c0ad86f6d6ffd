#pragma once

#include <memory>

#include "tandem/model/scaling.h"

namespace tandem {

// scaled(), but reading refuses a row whose values are all too small for float32, since it would pass for zeros.
std::unique_ptr<RowSource> scaled_without_underflow(const Table& inputs, const Scaling& scaling, Dtype dtype);

}  // namespace tandem
