#pragma once

#include "io/storage/storage.h"

namespace tandem {

struct SparseCell {
  Index row, col;
  double value = 0;
};

// A table that is zero but for the cells, which lie within it, in any order.
std::unique_ptr<TableStorage> store_sparse(const std::string& source, Index rows, Index cols,
                                           std::vector<SparseCell> cells);

}  // namespace tandem
