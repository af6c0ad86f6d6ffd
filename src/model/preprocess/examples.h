#pragma once

#include "model/preprocess/features.h"
#include "tandem/model/examples.h"

namespace tandem {

// Throws unless there are rows, and as many of targets as of features.
void check_examples(const Features& features, const Table& targets, const Cluster& cluster = {});

// The rows that the treatment of missing values leaves.
std::vector<Index> rows_to_use(const Examples& examples, Missing missing, const Cluster& cluster);

// Networks and indexes hold a sparse file's zeros too. These checks refuse at once a table that would take
// minutes to fill with zeros or would never fit. Both are collective. docs/formats.md states the limits.
void require_dense_enough_to_train(const Table& features, const Cluster& cluster);
void require_dense_enough_to_search(const Table& features, const Cluster& cluster);

}  // namespace tandem
