#pragma once

#include "tandem/core/types.h"

namespace tandem {

constexpr Index ceil_div(Index count, Index unit) { return (count + unit - 1) / unit; }
constexpr Index round_up(Index count, Index unit) { return ceil_div(count, unit) * unit; }

}  // namespace tandem
