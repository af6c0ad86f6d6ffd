#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "tandem/device/device.h"

namespace tandem {

// Bytes on a device, charged to its budget for as long as they live.
class Buffer {
 public:
  // `purpose` names the allocation in a MemoryError. The contents are undefined.
  Buffer(Device device, std::size_t bytes, std::string_view purpose);
  // Borrows memory that `owner` keeps alive, and charges no budget.
  Buffer(Device device, void* borrowed, std::shared_ptr<const void> owner)
      : device_(std::move(device)), allocation_(borrowed), owner_(std::move(owner)) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  const Device& device() const { return device_; }
  // An address on the CPU; the runtime's handle elsewhere.
  void* allocation() const { return allocation_; }

 private:
  Device device_;
  void* allocation_ = nullptr;
  std::size_t owned_bytes_ = 0;
  std::shared_ptr<const void> owner_;
};

}  // namespace tandem
