#pragma once

#include <array>

#include "device/runtime/runtime.h"

namespace tandem {

// Moves large blocks between ordinary host memory and a GPU through a small ring of pinned buffers.
// Pinning costs about a second per gigabyte, so the ring is reused; threads fill or drain one buffer
// while the bus carries the others and the compute queue keeps running.
class StagingRing {
 public:
  static constexpr std::size_t slot_bytes = 16 << 20;

  explicit StagingRing(Runtime& runtime) : runtime_(runtime) {}

  // A transfer starts once `after` has passed, and returns when the host's memory is free to use. Kernels that are
  // queued later see an upload.
  void upload(DevicePointer to, const std::byte* from, std::size_t bytes, const Event& after);
  void download(std::byte* to, DevicePointer from, std::size_t bytes, const Event& after);

 private:
  struct Slot {
    std::byte* memory = nullptr;
    Event in_flight;
  };

  // The slot for a transfer's `chunk`th piece, once the bus is done with it.
  Slot& idle_slot(std::size_t chunk);

  Runtime& runtime_;
  std::size_t next_upload_ = 0;  // Short uploads use the slots in rotation too, so that none waits for the last.
  std::array<Slot, 3> slots_;
};

}  // namespace tandem
