#pragma once

// The columns of a table that its clusters are found in, and the distance between its rows.

#include "tandem/io/choose.h"
#include "tandem/model/saved_index.h"
#include "tandem/spatial/units.h"

namespace tandem {

struct ClusterColumnOptions {
  ColumnChoice choice;
  std::vector<std::string> categorical;
  std::string weights;      // A column of them, or empty.
  Unit unit = Unit::none;   // Of the radius or the epsilon.
  IndexOptions index;       // Places are in degrees.
  bool has_metric = false;  // If not, the metric is haversine for columns that are named as places.
};

struct ClusterColumns {
  Table features;
  std::optional<Table> weights;
  IndexOptions index;
  bool is_sky = false;
  std::vector<std::string> notes = {};  // On what was left out, or might have been.
};

// The features are all columns but the identifiers and the weights, or for a distance between places just those. Where
// either could be meant, an error names the options that settle it. `own` is this rank's rows, and the call is collective.
ClusterColumns choose_cluster_columns(const Table& own, const ClusterColumnOptions& options, const Cluster& ranks);

// Warns if some unscaled features of an index spread so widely that others hardly count. It is collective.
void warn_of_uneven_spreads(const SavedIndex& saved, const Table& features, const Cluster& ranks);

}  // namespace tandem
