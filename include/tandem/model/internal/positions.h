#pragma once

// The columns of one or two tables that say where each row is.

#include "tandem/io/table.h"
#include "tandem/model/compute.h"
#include "tandem/spatial/units.h"

namespace tandem {

struct PositionOptions {
  // The coordinates. The default is those with the usual names, or all columns of a table without names.
  std::vector<std::string> a_columns = {}, b_columns = {};
  // The default is haversine for coordinates that are named as places, and otherwise euclidean.
  std::optional<Metric> metric = {};
  bool degrees = true;      // For haversine: the coordinates are in degrees rather than radians.
  IndexOptions index = {};  // All but its metric and its angles.
  ComputeOptions compute = {};
  ProgressCallback progress = {};
};

struct Positions {
  std::vector<Table> tables;  // The coordinates of each table, with a latitude before its longitude.
  IndexOptions index;
  bool is_sky = false;  // Whether they are named as places on the sky.
};

// The columns named x and y, and z if it is there. Empty unless the table has the first two.
std::vector<Index> cartesian_columns(const Table& table);

// Finds the coordinates of one or two tables, for distances in `unit`, from the names alone. `others` are columns with
// another job, such as errors. Where several columns could be meant, a DataError names the option that settles it.
Positions find_positions(const std::vector<Table>& tables, const PositionOptions& options, Unit unit,
                         const std::vector<std::optional<Table>>& others);

// The one column of `table` that `name` stands for. An empty name gives nothing.
std::optional<Table> one_column(const Table& table, const std::string& name);

}  // namespace tandem
