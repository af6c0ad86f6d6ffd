#pragma once

#include "model/classified_rows.h"
#include "tandem/cluster/cluster.h"

namespace tandem {

// The score of all ranks' rows. No bit of it depends on their order, or on how the ranks share them.
//
// The AUC ranks every probability among those of the rows that have its label. So the probabilities are kept until
// all rows are known. If they number more than `most_kept` and four for each row, the rows are visited a second time.
Score score_classes(const ClassifiedRows& rows, const Cluster& cluster = {}, Index most_kept = Index{1} << 23);

}  // namespace tandem
