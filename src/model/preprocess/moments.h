#pragma once

#include <vector>

#include "tandem/cluster/cluster.h"
#include "tandem/core/progress.h"
#include "tandem/io/table.h"

namespace tandem {

// The weighted count of a table's rows, and the moments of each column.
struct Moments {
  double count = 0;
  std::vector<double> means = {};
  std::vector<double> squares = {};  // The sum of squared differences from the mean.
};

// Measures all ranks' rows, with the same bits however they are split. `weights` is empty, or has one for each row.
Moments moments_of(const Table& data, const std::vector<double>& weights, const ProgressCallback& progress,
                   const Cluster& cluster);

}  // namespace tandem
