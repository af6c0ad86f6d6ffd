#pragma once

#include "model/preprocess/features.h"
#include "tandem/model/examples.h"

namespace tandem {

// Throws unless there are rows, and as many of targets as of features.
void check_examples(const Features& features, const Table& targets, const Cluster& cluster = {});

// The rows that the treatment of missing values leaves.
std::vector<Index> rows_to_use(const Examples& examples, Missing missing, const Cluster& cluster);

}  // namespace tandem
