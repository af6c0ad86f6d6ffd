#pragma once

#include "tandem/cluster/cluster.h"
#include "tandem/io/table.h"

// Networks and indexes hold a sparse file's zeros too. These checks refuse at once a table that would take
// minutes to fill with zeros or would never fit. Both are collective. docs/formats.md states the limits.

namespace tandem {

void require_dense_enough_to_train(const Table& features, const Cluster& cluster);
void require_dense_enough_to_search(const Table& features, const Cluster& cluster);

}  // namespace tandem
