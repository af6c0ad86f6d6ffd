#include "device/buffer.h"

#include "core/fail.h"
#include "device/device.h"
#include "device/hardware/gpu.h"
#include "device/memory/host_memory.h"

namespace tandem {

Buffer::Buffer(Device device, std::size_t bytes, std::string_view purpose)
    : device_(std::move(device)), owned_bytes_(bytes) {
  if (bytes == 0) return;
  const std::string& name = state_of(device_).hardware->name();
  Budget& budget = *state_of(device_).budget();
  budget.charge(bytes, name, purpose);
  try {
    allocation_ = device_.is_cpu() ? allocate_on_host(bytes) : gpu_of(device_).allocate(bytes);
    if (allocation_ == nullptr) {
      fail<MemoryError>("not enough memory on {} for {}: the system refused {}", name, purpose, describe_bytes(bytes));
    }
  } catch (...) {
    budget.refund(bytes);
    throw;
  }
  count_memory(device_.is_cpu(), static_cast<std::int64_t>(bytes));
}

Buffer::Buffer(Device device, void* borrowed, std::shared_ptr<const void> owner)
    : device_(std::move(device)), allocation_(borrowed), owner_(std::move(owner)) {}

// NOLINTNEXTLINE(bugprone-exception-escape): only starting a device throws, and one that allocated has started.
Buffer::~Buffer() {
  if (owned_bytes_ == 0) return;
  if (device_.is_cpu()) {
    free_on_host(allocation_);
  } else {
    gpu_of(device_).release(allocation_, owned_bytes_);
  }
  state_of(device_).budget()->refund(owned_bytes_);
  count_memory(device_.is_cpu(), -static_cast<std::int64_t>(owned_bytes_));
}

}  // namespace tandem
