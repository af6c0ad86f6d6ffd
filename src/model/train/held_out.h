#pragma once

#include "model/train/dataset.h"

namespace tandem {

// For each of this rank's rows, whether it is held out to validate. The rows are drawn at random, since files are often
// sorted by their target, and are the same however the ranks share them. Each class gives its share of the `fraction`,
// and keeps at least one row. `classes` run from 0 to `class_count` - 1, and a regression has one class.
std::vector<bool> rows_to_hold_out(const std::vector<Index>& classes, Index class_count, double fraction,
                                   std::uint64_t seed, const GlobalStatistics& global);

}  // namespace tandem
