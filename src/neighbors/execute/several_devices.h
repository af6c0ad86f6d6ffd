#pragma once

#include "neighbors/execute/executor.h"

namespace tandem {

// Searches an index that has a replica on each device. A device takes the next block of queries whenever it is free.
extern const SearchExecutor several_devices_executor;

}  // namespace tandem
