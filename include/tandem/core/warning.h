#pragma once

#include <functional>
#include <string>

#include "tandem/core/visibility.h"

namespace TANDEM_PUBLIC tandem {

// Something that the caller should know about work that nevertheless went on to a result.
struct Warning {
  enum class Kind {
    convergence,  // A solver stopped at a limit while still far from done.
    data,         // A table or a stored file is read in a way that may surprise.
    machine,      // A device was passed over, or a side file such as a checkpoint could not be written.
  };

  Kind kind;
  std::string message;  // One line that names the cause and, if there is one, the remedy.
};

// Receives each warning on the thread that started the work. If the handler throws, the work ends.
using WarningHandler = std::function<void(const Warning&)>;

// Sends all later warnings to `handler`, and returns the handler that it replaces.
// The empty handler, which is the default, prints warnings on standard error.
WarningHandler set_warning_handler(WarningHandler handler);

}  // namespace TANDEM_PUBLIC tandem
