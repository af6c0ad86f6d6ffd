#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "tandem/core/types.h"

namespace TANDEM_PUBLIC tandem {

struct Progress {
  std::string_view phase;  // "searching", "training"
  Index done = 0;
  Index total = 0;
  std::optional<double> loss = {};
};

// Called now and then on the thread that started the work. Return false to cancel it.
using ProgressCallback = std::function<bool(const Progress&)>;

}  // namespace TANDEM_PUBLIC tandem
