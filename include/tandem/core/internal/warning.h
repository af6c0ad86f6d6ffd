#pragma once

#include "tandem/core/warning.h"

namespace tandem {

// Hands `warning` to the handler. Call it from the thread that started the work, and hold no lock.
void warn(const Warning& warning);

}  // namespace tandem
