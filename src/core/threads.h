#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>

#include "core/arithmetic.h"
#include "tandem/core/threads.h"

namespace tandem {

// The cores that this process may run on and has the quota for.
int usable_cores();

// Runs task(0) ... task(count - 1) on the library's threads, with flush-to-zero turned off.
// Calls may nest. If tasks throw, the caller gets the exception of the lowest-numbered task.
void parallel_for(Index count, const std::function<void(Index)>& task);

// Runs task(begin, end) over consecutive blocks that cover [0, count).
template <class Task>
void parallel_blocks(Index count, Index block, const Task& task) {
  parallel_for(ceil_div(count, block), [&](Index i) { task(i * block, std::min(count, (i + 1) * block)); });
}

// A memcpy() on all threads, which fill fresh pages many times faster than one. The ranges must not overlap.
void parallel_copy(void* to, const void* from, std::size_t bytes);

// The rows in a block that is worth a task of its own, for work that touches each value once.
constexpr Index rows_per_task(Index cols) { return std::max<Index>(1, 32768 / std::max<Index>(1, cols)); }

}  // namespace tandem
