#pragma once

#include "tandem/model/internal/positions.h"

namespace tandem {

// Throws DataError for a cell that is no coordinate, or that `dtype` would round. A missing value passes.
void check_coordinates(const Table& table, const IndexOptions& index, Dtype dtype);

// Checks the coordinates' cells, and returns each table's as rows with NaN for a missing value. It is collective.
std::vector<std::unique_ptr<RowSource>> position_rows(const Positions& positions, const ComputeOptions& compute);

// The unit of each column of errors or radii between places: its own, or else `given`, which may be `none`. An absent column
// has `none`. It is an OptionError if `given` serves no column and contradicts one.
std::vector<Distance> units_of_lengths(const std::vector<std::optional<Table>>& columns, Unit given,
                                       const PositionOptions& options, const Positions& positions);

// The name of the unit in which distances are written, which is empty unless they are between places.
std::string unit_of_distances(Unit unit, const IndexOptions& index);

// A column of errors or radii, which are 0 or more, with NaN for a missing one. `what` is its name in messages.
std::vector<double> read_lengths(const Table& column, std::string_view what);

}  // namespace tandem
