#pragma once

#include <array>

#include "device/hardware/gpu.h"

namespace tandem {

// Copies between ordinary host memory and a GPU, through a small ring of pinned buffers if the block is large.
// Pinning costs about a second per gigabyte, so the ring is reused; threads fill or drain one buffer
// while the bus carries the others and the compute queue keeps running.
class StagingRing {
 public:
  explicit StagingRing(Gpu& gpu) : gpu_(gpu) {}

  // A copy follows all the work queued so far or, if `after` is not null, only that event, so that it overlaps the
  // kernels queued since. It returns when the host's memory is free to use. Kernels queued later see an upload.
  void upload(DevicePointer to, const std::byte* from, std::size_t bytes, const Event& after);
  void download(std::byte* to, DevicePointer from, std::size_t bytes, const Event& after);

 private:
  struct Slot {
    std::shared_ptr<void> memory;
    Event in_flight;
  };

  // The slot for a transfer's `chunk`th piece, once the bus is done with the slot.
  Slot& idle_slot(std::size_t chunk);

  Gpu& gpu_;                     // Its lock guards the ring too.
  std::size_t next_upload_ = 0;  // Short uploads use the slots in rotation too, so that none waits for the last.
  std::array<Slot, 3> slots_;
};

}  // namespace tandem
