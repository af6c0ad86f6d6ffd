#pragma once

#include <string>

#include "options/data_options.h"
#include "output/console.h"
#include "tandem/model/model.h"

// Finds a model's features and targets in a new table, under the command's options on columns.

namespace tandem::cli {

// Gives a sparse table the width of the file that `keys` came from, and prints a note if that cuts columns off.
Table resized_with_note(const Table& table, const ColumnKeys& keys, const Console& console);

// Finds the columns `keys` among the columns of `table` that `choice` leaves.
Table find_features(const Table& table, ColumnChoice choice, const ColumnKeys& keys);

// Finds the `targets` of training in a table for which the user names none. `labels_option` is the option that the
// error recommends if the table does not show them.
Table find_targets(const Table& table, const ColumnKeys& features, const ColumnKeys& targets,
                   const std::string& labels_option);

// The model in the pixel order of the data. Throws if --categorical or --shape disagrees with the model.
Model model_for(const Model& model, const DataOptions& data, const Table& table);

}  // namespace tandem::cli
