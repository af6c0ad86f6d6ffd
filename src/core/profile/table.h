#pragma once

#include "tandem/core/profiler.h"

namespace tandem {

// Adds to the process-wide table.
void add_to_profile(const ProfileEntry& entry);

}  // namespace tandem
