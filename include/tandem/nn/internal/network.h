#pragma once

#include "tandem/nn/network.h"

namespace tandem {

// One network whose outputs are the mean of these dense ones', which have the same layers. Its units are all of theirs.
Network mean_of(const std::vector<Network>& members);

// The number of parameters that Network(text, inputs) would have, without making it.
Index count_parameters(std::string_view text, Index inputs);

}  // namespace tandem
