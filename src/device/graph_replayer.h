#pragma once

#include <functional>
#include <utility>

#include "core/profile/profile.h"
#include "device/hardware/gpu.h"

namespace tandem {

// Queues the same work many times. On CUDA, a run of repeats is recorded once and replayed.
// For that, after its first call, the work must not allocate and must queue the same launches every time.
class GraphReplayer {
 public:
  GraphReplayer(Device device, bool can_be_recorded, std::function<void()> work)
      : device_(std::move(device)),
        run_(device_.tuning().iterations_per_launch.value_or(10)),
        can_be_recorded_(can_be_recorded && !device_.is_cpu() && run_ > 1 &&
                         gpu_of(device_).with_runtime([](Runtime& runtime) { return runtime.can_record(); })),
        work_(std::move(work)) {}

  void repeat(Index count) {
    // The first repeats go singly: they warm up, and keep the device busy while the host records.
    Index singly = count;
    if (can_be_recorded_ && !profile_expands_graphs() && count >= 2 * run_) {
      singly = count % run_ + (replay_ ? 0 : run_);
    }
    for (Index i = 0; i < singly; ++i) work_();
    for (Index done = singly; done < count; done += run_) {
      if (!replay_) {
        replay_ = gpu_of(device_).record([this] {
          for (Index i = 0; i < run_; ++i) work_();
        });
      }
      replay_();
    }
  }

 private:
  Device device_;
  Index run_;
  bool can_be_recorded_;
  std::function<void()> work_;
  std::function<void()> replay_;
};

}  // namespace tandem
