#pragma once

// Facts about a table of which each rank has some rows.

#include "tandem/cluster/cluster.h"
#include "tandem/io/table.h"

namespace tandem {

std::vector<ColumnSummary> summarize_all(const Table& own, const Cluster& cluster);
void require_same_columns(const Table& own, const Cluster& cluster);
// The rows that meet every condition. It is enough that one rank has such a row.
Table rows_where(const Table& own, const std::vector<std::string>& conditions, const Cluster& cluster);

}  // namespace tandem
