#include "device/memory/staging.h"

#include <algorithm>
#include <utility>

#include "core/threads.h"

namespace tandem {

StagingRing::Slot& StagingRing::idle_slot(std::size_t chunk) {
  Slot& slot = slots_[chunk % slots_.size()];
  if (slot.memory == nullptr) slot.memory = runtime_.allocate_pinned(slot_bytes);
  if (slot.in_flight) runtime_.wait(std::exchange(slot.in_flight, nullptr));
  return slot;
}

void StagingRing::upload(DevicePointer to, const std::byte* from, std::size_t bytes, const Event& after) {
  runtime_.make_wait(Queue::upload, after);
  for (std::size_t done = 0; done < bytes; done += slot_bytes) {
    const std::size_t size = std::min(slot_bytes, bytes - done);
    Slot& slot = idle_slot(next_upload_++);
    parallel_copy(slot.memory, from + done, size);
    runtime_.upload(Queue::upload, to + done, slot.memory, size);
    slot.in_flight = runtime_.mark(Queue::upload);
  }
  runtime_.make_wait(Queue::compute, runtime_.mark(Queue::upload));
}

void StagingRing::download(std::byte* to, DevicePointer from, std::size_t bytes, const Event& after) {
  runtime_.make_wait(Queue::download, after);
  const std::size_t chunks = (bytes + slot_bytes - 1) / slot_bytes;
  const auto size_of_chunk = [&](std::size_t chunk) { return std::min(slot_bytes, bytes - chunk * slot_bytes); };
  std::size_t requested = 0;
  for (std::size_t chunk = 0; chunk < chunks; ++chunk) {
    for (; requested < std::min(chunks, chunk + slots_.size()); ++requested) {
      Slot& slot = idle_slot(requested);
      runtime_.download(Queue::download, slot.memory, from + requested * slot_bytes, size_of_chunk(requested));
      slot.in_flight = runtime_.mark(Queue::download);
    }
    parallel_copy(to + chunk * slot_bytes, idle_slot(chunk).memory, size_of_chunk(chunk));
  }
}

}  // namespace tandem
