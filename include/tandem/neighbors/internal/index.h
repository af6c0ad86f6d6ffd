#pragma once

#include "tandem/neighbors/index.h"

namespace tandem {

// A rough count of the arithmetic in building an index and searching it, for choose_device().
double search_operations(Index rows, Index cols, Index queries, Index k);

}  // namespace tandem
