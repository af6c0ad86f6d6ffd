#pragma once

#include "matrix/item_kernels.h"

namespace tandem {

template <class T = float>
struct DbscanKernels : HostItem {
  using real = T;
#include "spatial/dbscan/dbscan.cl"
};

}  // namespace tandem
