#pragma once

#include <string>
#include <vector>

#include "output/report.h"
#include "tandem/model/model.h"
#include "tandem/model/saved_index.h"
#include "tandem/spatial/units.h"

// The parts of a report that several commands print.

namespace tandem::cli {

// The columns' names, with its number for a column that has none.
std::vector<std::string> column_names(const ColumnKeys& keys);
// The names of a model's outputs: its labels, or its targets if it has no labels.
std::vector<std::string> output_names(const Model& model);

void add_device_table(Report& report, const std::vector<Device>& listed);
// Adds where a job ran: its device and threads and, if there are several ranks, their
// devices and the bytes that all have sent. It is collective.
void add_placement(Report& report, const Device& device, const Cluster& ranks);
// Adds a table's count of rows, its coordinates, and how many rows lack them. The keys start with `prefix`.
void add_positions(Report& report, const std::string& prefix, Index rows, const Table& coordinates, Index unplaced);
// Adds the unit of the distances, if they are between places.
void add_unit(Report& report, Unit unit, const IndexOptions& index);
// Adds how the index searches for k neighbours. It is collective.
void add_plan(Report& report, const SavedIndex& saved, Index k, const Cluster& ranks);
// Adds the model's columns, labels, networks or index, and held-out score. It is collective.
void add_model(Report& report, const Model& model, const Cluster& ranks);

}  // namespace tandem::cli
