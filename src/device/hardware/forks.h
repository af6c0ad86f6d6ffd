#pragma once

#include <pthread.h>

#include <atomic>

#include "tandem/core/error.h"

namespace tandem {

// Whether this process was forked after a GPU's driver had listed its devices. The driver's threads are then missing.
inline std::atomic<bool> are_drivers_inherited = false;

// Call it once a driver has listed a device.
inline void watch_drivers_for_forks() {
  pthread_atfork(nullptr, nullptr, [] { are_drivers_inherited = true; });
}

inline void require_own_drivers() {
  if (!are_drivers_inherited) return;
  throw DeviceError(
      "a forked process cannot use a GPU once its parent has listed or used one; use the CPU, or spawn a fresh "
      "process");
}

}  // namespace tandem
