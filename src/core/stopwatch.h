#pragma once

#include <chrono>

namespace tandem {

// Seconds on the host's steady clock.
inline double clock_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

class Stopwatch {
 public:
  double seconds() const { return clock_seconds() - start_; }

 private:
  double start_ = clock_seconds();
};

}  // namespace tandem
