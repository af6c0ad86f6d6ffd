#include "device/buffer.h"

#include <sys/mman.h>

#include <cstdlib>

#include "core/fail.h"
#include "device/gpu.h"
#include "device/state.h"

namespace tandem {
namespace {

// Huge pages make the first touch of a large result several times faster, and tree walks miss the TLB less.
void* allocate_on_host(std::size_t bytes) {
  constexpr std::size_t huge_page = 2 << 20;
  constexpr std::size_t cache_line = 64;
  const bool is_large = bytes >= 2 * huge_page;
  void* memory = nullptr;
  if (posix_memalign(&memory, is_large ? huge_page : cache_line, bytes) != 0) return nullptr;
  if (is_large) madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

}  // namespace

Buffer::Buffer(Device device, std::size_t bytes, std::string_view purpose)
    : device_(std::move(device)), owned_bytes_(bytes) {
  if (bytes == 0) return;
  const std::string& name = device_.state().hardware->name();
  Budget& budget = *device_.state().budget();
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

Buffer::~Buffer() {
  if (owned_bytes_ == 0) return;
  if (device_.is_cpu()) {
    std::free(allocation_);
  } else {
    gpu_of(device_).release(allocation_, owned_bytes_);
  }
  device_.state().budget()->refund(owned_bytes_);
  count_memory(device_.is_cpu(), -static_cast<std::int64_t>(owned_bytes_));
}

}  // namespace tandem
