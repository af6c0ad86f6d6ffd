#pragma once

#include "model/train/surrogate/samples.h"

namespace tandem {

// Least squares on the inputs themselves. With logarithms that is a power law, and it holds beyond the rows too.
Fit fit_plane(const Split& split);

}  // namespace tandem
