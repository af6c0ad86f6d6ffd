#include "device/buffer.h"

#include "device/device.h"

namespace tandem {

Buffer::Buffer(Device device, std::size_t bytes, std::string_view purpose)
    : device_(std::move(device)), owned_bytes_(bytes) {
  if (bytes == 0) return;
  const DeviceState& state = state_of(device_);
  state.budget()->charge(bytes, state.hardware->name(), purpose);
  try {
    allocation_ = state.hardware->allocate(bytes, purpose);
  } catch (...) {
    state.budget()->refund(bytes);
    throw;
  }
}

// NOLINTNEXTLINE(bugprone-exception-escape): only starting a device throws, and one that allocated has started.
Buffer::~Buffer() {
  if (owned_bytes_ == 0) return;
  state_of(device_).hardware->release(allocation_, owned_bytes_);
  state_of(device_).budget()->refund(owned_bytes_);
}

}  // namespace tandem
