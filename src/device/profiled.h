#pragma once

#include <exception>
#include <optional>

#include "core/profile/profile.h"
#include "tandem/device/device.h"

namespace tandem {

// Adds its scope to the running profile as an operation on `device`. Without a profile it only tests a flag.
class Profiled {
 public:
  Profiled(const char* operation, Dtype dtype, const Device& device, std::size_t bytes) {
    if (!has_profile()) return;
    if (profile_waits_for_devices()) awaited_.emplace(device).synchronize();
    exceptions_ = std::uncaught_exceptions();
    phase_.emplace(operation, to_string(device), bytes, dtype);
  }
  Profiled(const Profiled&) = delete;
  Profiled& operator=(const Profiled&) = delete;
  ~Profiled() noexcept(false) {
    if (awaited_ && std::uncaught_exceptions() == exceptions_) awaited_->synchronize();
  }

 private:
  std::optional<ProfilePhase> phase_;
  std::optional<Device> awaited_;
  int exceptions_ = 0;
};

}  // namespace tandem
