#pragma once

// Where on a flat map the rows of a table go.

#include "report/html/plot.h"
#include "tandem/model/saved_index.h"

namespace tandem {

struct Projection {
  std::vector<Dot> dots;  // One for each row.
  std::string x_name, y_name;
  // The length of a unit of x over that of a unit of y, if they are comparable.
  std::optional<double> aspect = {};
  std::string remark = {};  // What the reader should know of the view.
};

// `rows` has the index's features and at least one row. Places go by longitude and latitude, one feature becomes a dot
// plot, and two are drawn as they are. More go on their first two principal axes, unless they wrap in a box.
Projection project(const SavedIndex& saved, const Table& rows);

}  // namespace tandem
