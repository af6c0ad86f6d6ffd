#pragma once

#include "tandem/core/warning.h"

namespace tandem {

// Passes `warning` to the warning handler. Call it from the thread that started the work, with no lock held.
void warn(const Warning& warning);

}  // namespace tandem
