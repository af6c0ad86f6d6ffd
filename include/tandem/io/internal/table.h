#pragma once

#include "tandem/cluster/cluster.h"
#include "tandem/io/table.h"

namespace tandem {

// The FILE of a path "FILE:VARIABLE". Any other path is returned as it is.
std::filesystem::path file_of(const std::filesystem::path& path);

// read_table() for ranks that open one file together, and will each read some of its rows.
Table read_shared_table(const std::filesystem::path& path, const TextOptions& options, const Cluster& cluster);

void merge(ColumnSummary& total, const ColumnSummary& part);

}  // namespace tandem
