#include "tandem/model/internal/index_device.h"

#include "tandem/model/internal/compute.h"
#include "tandem/neighbors/internal/index.h"

namespace tandem {

Device open_index_device(const ComputeOptions& compute, Dtype dtype, Index rows, Index cols, Index queries, Index k) {
  const Index rows_each = compute.cluster.sum(rows) / compute.cluster.size();
  const Index queries_each = compute.cluster.sum(queries) / compute.cluster.size();
  return open_device(compute, dtype, search_operations(rows_each, cols, queries_each, k));
}

}  // namespace tandem
