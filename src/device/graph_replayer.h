#pragma once

#include <functional>
#include <utility>

#include "core/profile/profile.h"
#include "device/device.h"

namespace tandem {

// Queues the same work many times. On CUDA, several repeats are recorded once as a graph and then replayed. If
// `can_be_recorded`, every call of the work after the first must queue the same launches and allocate nothing.
class GraphReplayer {
 public:
  GraphReplayer(Device device, bool can_be_recorded, std::function<void()> work)
      : device_(std::move(device)),
        graph_length_(device_.tuning().iterations_per_launch.value_or(10)),
        can_be_recorded_(can_be_recorded && !device_.is_cpu() && graph_length_ > 1 &&
                         gpu_of(device_).capabilities().has_graphs),
        work_(std::move(work)) {}

  void repeat(Index count) {
    // The first repeats are launched singly: they warm up, and keep the device busy while the host records the graph.
    Index singly = count;
    if (can_be_recorded_ && !profile_expands_graphs() && count >= 2 * graph_length_) {
      singly = count % graph_length_ + (replay_ ? 0 : graph_length_);
    }
    for (Index i = 0; i < singly; ++i) work_();
    for (Index done = singly; done < count; done += graph_length_) {
      if (!replay_) {
        replay_ = gpu_of(device_).record([this] {
          for (Index i = 0; i < graph_length_; ++i) work_();
        });
      }
      replay_();
    }
  }

 private:
  Device device_;
  Index graph_length_;
  bool can_be_recorded_;
  std::function<void()> work_;
  std::function<void()> replay_;
};

}  // namespace tandem
