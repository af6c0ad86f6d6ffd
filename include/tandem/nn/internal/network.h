#pragma once

#include "tandem/nn/network.h"

namespace tandem {

// One network whose outputs are the mean of these dense ones', which have the same layers. Its units are all of theirs.
Network mean_of(const std::vector<Network>& members);

}  // namespace tandem
