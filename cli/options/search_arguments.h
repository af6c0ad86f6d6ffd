#pragma once

#include "options/shared_options.h"
#include "tandem/model/saved_index.h"

namespace tandem::cli {

// The metric and the algorithm, for every command that builds an index.
void declare_index(Parser& parser, IndexOptions& options);

// Builds on the device that suits that many queries, in the data's own precision unless one is chosen.
SavedIndex index_of(const Table& table, const Table& features, const DataOptions& data, Scale scale,
                    IndexOptions options, const ComputeOptions& compute, const Table& queries, Index k,
                    const Console& console);

void add_plan(Report& report, const NeighborIndex& index, Index k);

}  // namespace tandem::cli
