#pragma once

// Scalings and fills by quantiles, which a few wild cells cannot move.
//
// The quantiles are those of a fixed sample of all ranks' rows, and are the same for any split of the rows and any number
// of threads. Every function is collective. `weights` is empty, or has a positive weight for each row.

#include "model/preprocess/features.h"
#include "model/preprocess/inputs.h"

namespace tandem {

// Scale::robust for features in the columns of `layout`. One-hot columns are only centred, and codes are left alone.
Scaling fit_robust_scaling(const Features& features, const InputLayout& layout, const std::vector<double>& weights,
                           const ProgressCallback& progress, const Cluster& cluster);

// Standardises a regression's targets by their median, and by the deviation that their quartiles would mean if they were
// normal. The result is a Scale::standard, since targets are never squashed.
Scaling fit_robust_target_scaling(const Table& targets, const std::vector<double>& weights, const Cluster& cluster);

// For each input, what stands in for a missing value: a number near the median, the mean of a one-hot column, or zero for
// a category that is held as a code. The features are not yet encoded, and may have missing values.
std::vector<double> robust_fills(const Table& features, const Encoding& encoding, CategoryForm form,
                                 const std::vector<double>& weights, const Cluster& cluster);

}  // namespace tandem
