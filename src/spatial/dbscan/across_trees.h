#pragma once

// DBSCAN for an index of any kind: in chunks, on several devices, on ranks, or on a device with little room to spare.
//
// Each tree joins its own core rows. Every row then asks the whole index for the least and the greatest name within its
// radius. Where a core row sees two, those clusters are one. Only the rows that saw two ask again, until no core row does.

#include "spatial/dbscan/row_search.h"
#include "tandem/spatial/clusters.h"

namespace tandem {

// `kinds` are as cores.h gives them. The result is on the CPU. It is collective.
DbscanClusters cluster_across_trees(const RowSearch& search, const Matrix& kinds);

}  // namespace tandem
