#pragma once

#include "core/fail.h"
#include "tandem/core/progress.h"

namespace tandem {

// Calls `progress`, unless it is empty, and throws Interrupted if it cancels.
inline void report(const ProgressCallback& progress, std::string_view phase, Index done, Index total) {
  if (progress && !progress({phase, done, total})) {
    fail<Interrupted>("cancelled while {}, after {} of {}", phase, done, total);
  }
}

}  // namespace tandem
