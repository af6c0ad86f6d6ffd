#pragma once

#include "tandem/cluster/cluster.h"
#include "tandem/io/table.h"

namespace tandem {

// The FILE of a path "FILE:VARIABLE". Any other path is returned as it is.
std::filesystem::path file_of(const std::filesystem::path& path);

// read_table() for ranks that open one file together, and will each read some of its rows.
Table read_shared_table(const std::filesystem::path& path, const TextOptions& options, const Cluster& cluster);

// For a folder of images, a column with the path of each row's file within it.
std::optional<Table> files_of_rows(const Table& table);

// Which of the TextOptions the table's format takes. A decimal mark and a header go with a delimiter.
bool takes_encoding(const Table& table);
bool takes_delimiter(const Table& table);

// The unit that the table declares for each column, which is empty if it declares none.
std::vector<std::string> column_units(const Table& table);

// The table with an array's times as counts of their own unit, which is how models before format version 5 read them.
Table with_tick_counts(const Table& table);

// Whether the table's file has the column that a missing value such as "mag=99" names.
bool has_file_column(const Table& table, const std::string& column);

// Table::loaded() for each table, in one pass over those that have the same rows of one file.
void load_together(const std::vector<Table*>& tables);

// A time in seconds as tables write it: to the nanosecond below 1e6 s, and to the millisecond from there.
std::string time_text(TimeKind kind, double seconds);

// The functions below that take a cluster are collective, and `own` is this rank's rows of the table.

std::vector<ColumnSummary> summarize_all(const Table& own, const Cluster& cluster);

// The rows in which no cell is missing. All ranks' rows decide whether NA is a value.
std::vector<Index> complete_rows(const Table& own, const Cluster& cluster = {});

// For each column, a value such as -9999 that lies far from all the others and probably stands for a missing one.
std::vector<std::optional<double>> likely_missing_values(const Table& table,
                                                         const std::vector<ColumnSummary>& summaries);

void require_same_columns(const Table& own, const Cluster& cluster);

}  // namespace tandem
