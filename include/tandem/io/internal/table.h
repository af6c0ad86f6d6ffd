#pragma once

#include "tandem/cluster/cluster.h"
#include "tandem/io/table.h"

namespace tandem {

// The FILE of a path "FILE:VARIABLE". Any other path is returned as it is.
std::filesystem::path file_of(const std::filesystem::path& path);

// read_table() for ranks that open one file together, and will each read some of its rows.
Table read_shared_table(const std::filesystem::path& path, const TextOptions& options, const Cluster& cluster);

// Which of the TextOptions the table's format takes. A decimal mark and a header go with a delimiter.
bool takes_encoding(const Table& table);
bool takes_delimiter(const Table& table);

// Collective functions of a table of which each rank has some rows, its `own`.
std::vector<ColumnSummary> summarize_all(const Table& own, const Cluster& cluster);
void require_same_columns(const Table& own, const Cluster& cluster);

}  // namespace tandem
