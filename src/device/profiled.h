#pragma once

#include <exception>
#include <optional>

#include "core/profile/profile.h"
#include "core/profile/table.h"
#include "core/stopwatch.h"
#include "tandem/device/device.h"

namespace tandem {

// Adds the time until the end of its scope to the profile and to the table of totals. With both off it only tests flags.
class Profiled {
 public:
  Profiled(const char* operation, Dtype dtype, const Device& device, std::size_t bytes) {
    if (has_profile()) phase_.emplace(operation, to_string(device) + " " + std::string(to_string(dtype)), bytes);
    if (!is_profiling()) return;
    device.synchronize();
    running_.emplace(
        Running{{operation, dtype, to_string(device), 1, 0, bytes}, device, std::uncaught_exceptions(), {}});
  }
  Profiled(const Profiled&) = delete;
  Profiled& operator=(const Profiled&) = delete;

  ~Profiled() noexcept(false) {
    if (!running_ || std::uncaught_exceptions() > running_->exceptions) return;
    running_->device.synchronize();
    running_->entry.seconds = running_->watch.seconds();
    add_to_profile(running_->entry);
  }

 private:
  struct Running {
    ProfileEntry entry;
    Device device;
    int exceptions;
    Stopwatch watch;
  };
  std::optional<ProfilePhase> phase_;
  std::optional<Running> running_;
};

}  // namespace tandem
