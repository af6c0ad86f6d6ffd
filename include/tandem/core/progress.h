#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "tandem/core/types.h"

namespace TANDEM_PUBLIC tandem {

// How far a long job has come: `done` of the `total` rows or iterations of its present phase.
struct Progress {
  std::string_view phase;  // Such as "searching" or "training".
  Index done = 0;
  Index total = 0;
  std::optional<double> loss = {};  // The latest loss, while training.
};

// Called now and then on the thread that started the work. Returning false cancels the work.
using ProgressCallback = std::function<bool(const Progress&)>;

}  // namespace TANDEM_PUBLIC tandem
