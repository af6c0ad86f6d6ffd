#include "device/hardware/hardware.h"

#include "core/fail.h"
#include "core/profile/profile.h"
#include "device/memory/host_memory.h"
#include "device/runtime/timed_runtime.h"

namespace tandem {

Hardware::Hardware(FoundDevice found)
    : found_(std::move(found)),
      name_(info().kind == DeviceKind::cpu ? "cpu" : fmt::format("{}:{}", to_string(info().kind), info().index)) {
  if (found_.open) watch_drivers_for_forks();
}

void Hardware::start() {
  if (started_) return;
  if (found_.open) require_own_drivers();
  const std::scoped_lock lock(start_mutex_);
  if (started_) return;
  std::size_t limit = info().memory_bytes;
  if (found_.open) {
    if (!why_unusable().empty()) fail<DeviceError>("{} ({}) cannot be used: {}", name_, info().name, why_unusable());
    const ProfilePhase phase("start_device", name_);
    gpu_ = std::make_unique<Gpu>(with_timing(found_.open(), name_), info());
    limit = gpu_->capabilities().free_memory_bytes / 10 * 9;  // Kernels and libraries need some too.
  }
  budget_ = std::make_shared<Budget>(limit, info().largest_allocation_bytes);
  started_ = true;
}

Gpu& Hardware::gpu() {
  start();
  return *gpu_;
}

const std::shared_ptr<Budget>& Hardware::budget() {
  start();
  return budget_;
}

void* Hardware::allocate(std::size_t bytes, std::string_view purpose) {
  const bool is_host = info().kind == DeviceKind::cpu;
  void* const allocation = is_host ? allocate_on_host(bytes) : gpu().allocate(bytes);
  if (allocation == nullptr) {
    fail<MemoryError>("not enough memory on {} for {}: the system refused {}", name_, purpose, describe_bytes(bytes));
  }
  count_memory(is_host, static_cast<std::int64_t>(bytes));
  return allocation;
}

void Hardware::release(void* allocation, std::size_t bytes) {
  gpu_ ? gpu_->release(allocation, bytes) : free_on_host(allocation);
  count_memory(!gpu_, -static_cast<std::int64_t>(bytes));
}

std::string Hardware::trial_failure() {
  if (has_passed_trial_) return {};
  try {
    Program program("device/peak.cl", Dtype::float32);
    const Kernel kernel = gpu().kernel(program.define("CHAINS", 1).define("STEPS", 1), "multiply_add");
    constexpr std::size_t bytes = group_size * sizeof(float);
    const std::shared_ptr<void> out(allocate(bytes, "a trial of the device"), [&](void* all) { release(all, bytes); });
    kernel({1, group_size}, 0.5, DevicePointer{out.get()});
    gpu().synchronize();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    return std::string(message.substr(0, message.find('\n')));  // A compiler's log may follow.
  }
  has_passed_trial_ = true;
  return {};
}

}  // namespace tandem
