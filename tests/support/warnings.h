#pragma once

#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "tandem/core/warning.h"

namespace tandem {

// Collects the library's warnings while it lives.
class CaughtWarnings {
 public:
  CaughtWarnings() = default;
  CaughtWarnings(const CaughtWarnings&) = delete;
  CaughtWarnings& operator=(const CaughtWarnings&) = delete;
  ~CaughtWarnings() { set_warning_handler(std::move(previous_)); }

  std::vector<std::string> messages(Warning::Kind kind) const {
    std::vector<std::string> found;
    for (const Warning& warning : warnings_) {
      if (warning.kind == kind) found.push_back(warning.message);
    }
    return found;
  }

 private:
  std::mutex mutex_;  // Ranks may be threads.
  std::vector<Warning> warnings_;
  WarningHandler previous_ = set_warning_handler([this](const Warning& warning) {
    const std::scoped_lock lock(mutex_);
    warnings_.push_back(warning);
  });
};

}  // namespace tandem
