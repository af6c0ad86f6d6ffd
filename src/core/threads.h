#pragma once

#include "tandem/core/threads.h"
#include "tandem/core/types.h"

namespace tandem {

// The cores that this process may run on and has the quota for.
int usable_cores();

// Runs task(begin, end) on up to thread_limit() threads, over ranges of the scheduler's choice that cover [0, count).
// It is the scheduler behind parallel_for(), which other code should use.
void split_among_threads(Index count, const std::function<void(Index, Index)>& task);

}  // namespace tandem
