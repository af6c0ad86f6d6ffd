#pragma once

#include <functional>
#include <utility>

#include "device/gpu.h"
#include "tandem/core/profiler.h"

namespace tandem {

// Queues the same work many times. On a GPU, a run of repeats is recorded once and replayed.
// For that, after its first call, the work must not allocate and must queue the same launches every time.
class Repeater {
 public:
  Repeater(Device device, bool can_be_recorded, std::function<void()> work)
      : device_(std::move(device)), can_be_recorded_(can_be_recorded && !device_.is_cpu()), work_(std::move(work)) {}

  void repeat(Index count) {
    // The first repeats go singly: they warm up, and keep the device busy while the host records.
    Index singly = count;
    if (can_be_recorded_ && !is_profiling() && count >= 2 * recorded_repeats) {
      singly = count % recorded_repeats + (replay_ ? 0 : recorded_repeats);
    }
    for (Index i = 0; i < singly; ++i) work_();
    for (Index done = singly; done < count; done += recorded_repeats) {
      if (!replay_) {
        replay_ = gpu_of(device_).record([this] {
          for (Index i = 0; i < recorded_repeats; ++i) work_();
        });
      }
      replay_();
    }
  }

 private:
  static constexpr Index recorded_repeats = 10;

  Device device_;
  bool can_be_recorded_;
  std::function<void()> work_;
  std::function<void()> replay_;
};

}  // namespace tandem
