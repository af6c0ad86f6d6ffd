#include "device/hardware/staging.h"

#include <algorithm>
#include <utility>

#include "core/threads.h"

namespace tandem {

constexpr std::size_t slot_bytes = 16 << 20;
// Below this many bytes, the driver's own staging is as fast as ours and saves pinning the ring.
constexpr std::size_t smallest_staged_copy = 1 << 20;

StagingRing::Slot& StagingRing::idle_slot(std::size_t chunk) {
  Slot& slot = slots_[chunk % slots_.size()];
  if (slot.memory == nullptr) slot.memory = gpu_.borrow_pinned(slot_bytes);
  if (slot.in_flight) gpu_.wait(std::exchange(slot.in_flight, nullptr));
  return slot;
}

void StagingRing::upload(DevicePointer to, const std::byte* from, std::size_t bytes, const Event& after) {
  if (bytes == 0) return;
  gpu_.with_runtime([&](Runtime& runtime) {
    if (!after && bytes < smallest_staged_copy) {
      gpu_.upload(Queue::compute, to, from, bytes);
      return gpu_.synchronize();
    }
    runtime.make_wait(Queue::upload, after ? after : gpu_.mark());
    for (std::size_t done = 0; done < bytes; done += slot_bytes) {
      const std::size_t size = std::min(slot_bytes, bytes - done);
      Slot& slot = idle_slot(next_upload_++);
      parallel_copy(slot.memory.get(), from + done, size);
      gpu_.upload(Queue::upload, to + done, slot.memory.get(), size);
      slot.in_flight = gpu_.mark(Queue::upload);
    }
    runtime.make_wait(Queue::compute, gpu_.mark(Queue::upload));
  });
}

void StagingRing::download(std::byte* to, DevicePointer from, std::size_t bytes, const Event& after) {
  if (bytes == 0) return;
  gpu_.with_runtime([&](Runtime& runtime) {
    if (!after && bytes < smallest_staged_copy) {
      gpu_.download(Queue::compute, to, from, bytes);
      return gpu_.synchronize();
    }
    runtime.make_wait(Queue::download, after ? after : gpu_.mark());
    const std::size_t chunks = (bytes + slot_bytes - 1) / slot_bytes;
    const auto size_of_chunk = [&](std::size_t chunk) { return std::min(slot_bytes, bytes - chunk * slot_bytes); };
    std::size_t requested = 0;
    for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
      for (; requested < std::min(chunks, chunk + slots_.size()); ++requested) {
        Slot& slot = idle_slot(requested);
        gpu_.download(Queue::download, slot.memory.get(), from + requested * slot_bytes, size_of_chunk(requested));
        slot.in_flight = gpu_.mark(Queue::download);
      }
      parallel_copy(to + chunk * slot_bytes, idle_slot(chunk).memory.get(), size_of_chunk(chunk));
    }
  });
}

}  // namespace tandem
