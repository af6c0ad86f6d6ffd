#pragma once

#include <algorithm>
#include <string_view>

#include "core/progress.h"

namespace tandem {

// Runs body(begin, end) on consecutive blocks of rows, at least once, and reports after each. The blocks
// depend on the shape alone, so sums over them are repeatable.
template <class Body>
void for_each_block(Index rows, Index cols, std::string_view phase, const ProgressCallback& progress,
                    const Body& body) {
  constexpr Index block_values = 1 << 22;
  const Index block = std::max<Index>(1, block_values / std::max<Index>(1, cols));
  Index begin = 0;
  do {
    const Index end = std::min(rows, begin + block);
    body(begin, end);
    notify_progress(progress, phase, end, rows);
    begin = end;
  } while (begin < rows);
}

}  // namespace tandem
