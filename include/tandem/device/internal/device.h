#pragma once

#include "tandem/core/internal/library_folders.h"
#include "tandem/device/device.h"

namespace tandem {}  // namespace tandem
