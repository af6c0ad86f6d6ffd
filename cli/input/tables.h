#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "options/data_options.h"
#include "output/context.h"
#include "tandem/io/share.h"

namespace tandem::cli {

// Reads a command's first table, with the rows that --rows and --where choose, and all of its columns.
TableShare read_first_table(const std::filesystem::path& path, const DataOptions& data, const Context& context);

// Reads a further table, with the rows in its own `range` that meet its own `conditions`. --rows does not apply to it,
// and --where applies only if it has the column.
TableShare read_further_table(const std::filesystem::path& path, const DataOptions& data, const Context& context,
                              const std::string& range = {}, std::vector<std::string> conditions = {});

// The answers that the user names, in the file `labels` or by `choice.target`; or else those that the table's format
// keeps beside it, such as y in a .mat.
std::optional<Table> read_targets(const Table& table, const std::filesystem::path& labels, const ColumnChoice& choice,
                                  const TextOptions& text, const Cluster& ranks);

}  // namespace tandem::cli
