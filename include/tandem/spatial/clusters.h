#pragma once

// What clustering gives. dbscan.h and hdbscan.h have the calls.

#include "tandem/matrix/matrix.h"

namespace TANDEM_PUBLIC tandem {

constexpr Index noise_label = -1;

// Core rows within the radius of each other are in one cluster. Clusters are numbered by their lowest core rows. Any
// other row takes the lowest label among the core rows within its radius, or else is noise.
struct DbscanClusters {
  Matrix labels;     // A column of int64, with an entry for each row.
  Matrix core_rows;  // A rising column of int64.
  Index count = 0;   // Of the clusters.
};

}  // namespace TANDEM_PUBLIC tandem
