#pragma once

#include <vector>

#include "tandem/cluster/cluster.h"

namespace tandem {

// This rank's part, rising, of a uniform sample of up to `most` of all ranks' rows. The sample depends only on the count
// of those rows. It is collective.
std::vector<Index> sample_of_rows(Index own_rows, Index most, const Cluster& ranks = {});

}  // namespace tandem
