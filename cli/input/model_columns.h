#pragma once

#include <filesystem>
#include <string>

#include "options/shared_options.h"
#include "output/report.h"
#include "tandem/model/model.h"

// What the commands that use models have in common.

namespace tandem::cli {

// A sparse table, resized for the keys. It notes any columns that this cuts off.
Table resized_with_note(const Table& table, const ColumnKeys& keys, const Console& console);

// The model for data with these options, which must agree with it.
Model model_for(const Model& model, const DataOptions& data, const Table& table);

// The columns `keys` among those of `table` that `choice` leaves.
Table find_features(const Table& table, ColumnChoice choice, const ColumnKeys& keys);

// The targets are in the file `labels` if there is one, else where `choice` says, else where `targets` were.
// `labels_option` is the option that gives such a file.
Examples find_examples(const Table& table, const ColumnChoice& choice, const ColumnKeys& features,
                       const ColumnKeys& targets, const std::filesystem::path& labels, const std::string& labels_option,
                       const TextOptions& text);

void add_model(Report& report, const Model& model);
void add_score(Report& report, const std::string& prefix, const Score& score);

}  // namespace tandem::cli
