#pragma once

// Collective functions of a table of which each rank has some rows, its `own`.

#include "tandem/cluster/cluster.h"
#include "tandem/io/table.h"

namespace tandem {

std::vector<ColumnSummary> summarize_all(const Table& own, const Cluster& cluster);
void require_same_columns(const Table& own, const Cluster& cluster);

}  // namespace tandem
