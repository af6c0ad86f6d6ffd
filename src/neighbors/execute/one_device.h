#pragma once

#include "neighbors/execute/executor.h"

namespace tandem {

// Searches a tree that lies on one device, with as many queries at a time as the budget allows. On a GPU, the next
// block is uploaded and the previous one's results are downloaded while a block is searched.
extern const SearchExecutor one_device_executor;

}  // namespace tandem
