#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "options/data_options.h"
#include "output/context.h"
#include "tandem/io/share.h"
#include "tandem/model/model.h"

// Reads tables, and finds a model's features and targets in them, as the command's options on data say.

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

// Gives a sparse table the width of the file that `keys` came from, and prints a note if that cuts columns off.
Table resized_with_note(const Table& table, const ColumnKeys& keys, const Console& console);

// Finds the columns `keys` among the columns of `table` that `choice` leaves.
Table find_features(const Table& table, ColumnChoice choice, const ColumnKeys& keys);

// Finds the `targets` of training in a table for which the user names none. `labels_option` is the option that the
// error recommends if the table does not show them.
Table find_targets(const Table& table, const ColumnKeys& features, const ColumnKeys& targets,
                   const std::string& labels_option);

// The model in the pixel order of the data. Throws if --categorical or --shape disagrees with the model.
Model model_for(const Model& model, const DataOptions& data, const Table& table, const Table& features);

}  // namespace tandem::cli
