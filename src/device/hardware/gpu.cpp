#include "device/hardware/gpu.h"

#include <ranges>

#include "core/fail.h"

namespace tandem {
namespace {

// Below this many bytes, the driver's own staging is as fast as ours and saves pinning the ring.
constexpr std::size_t smallest_staged_copy = 1 << 20;

}  // namespace

Gpu::Gpu(std::unique_ptr<Runtime> runtime, const DeviceInfo& info)
    : runtime_(std::move(runtime)),
      capabilities_(runtime_->capabilities()),
      pool_(*runtime_, info.largest_allocation_bytes, info.memory_bytes / 8),
      staging_(*runtime_) {}

void* Gpu::allocate(std::size_t bytes) {
  return with_runtime([&](Runtime&) {
    if (is_recording_) fail<DeviceError>("work that is recorded for replay must not allocate");
    return pool_.allocate(bytes);
  });
}

void Gpu::release(void* allocation, std::size_t bytes) {
  if (are_drivers_inherited) return;
  const std::scoped_lock lock(mutex_);
  pool_.release(allocation, bytes);
}

std::size_t Gpu::free_memory() {
  return with_runtime([&](Runtime& runtime) { return runtime.capabilities().free_memory_bytes + pool_.idle_bytes(); });
}

void Gpu::upload(DevicePointer to, const void* from, std::size_t bytes, const Event& after) {
  if (bytes == 0) return;
  with_runtime([&](Runtime& runtime) {
    if (after || bytes >= smallest_staged_copy) {
      staging_.upload(to, static_cast<const std::byte*>(from), bytes, after ? after : mark());
    } else {
      runtime.upload(Queue::compute, to, from, bytes);
      synchronize();
    }
  });
}

void Gpu::download(void* to, DevicePointer from, std::size_t bytes, const Event& after) {
  if (bytes == 0) return;
  with_runtime([&](Runtime& runtime) {
    if (after || bytes >= smallest_staged_copy) {
      staging_.download(static_cast<std::byte*>(to), from, bytes, after ? after : mark());
    } else {
      runtime.download(Queue::compute, to, from, bytes);
      synchronize();
    }
  });
}

void Gpu::copy(DevicePointer to, DevicePointer from, std::size_t bytes) {
  if (bytes > 0) with_runtime([&](Runtime& runtime) { runtime.copy(to, from, bytes); });
}

std::shared_ptr<void> Gpu::borrow_pinned(std::size_t bytes) {
  const std::size_t size = std::bit_ceil(std::max<std::size_t>(bytes, 4096));
  void* memory = with_runtime([&](Runtime& runtime) -> void* {
    const auto idle = idle_pinned_.extract(size);
    return idle ? idle.mapped() : runtime.allocate_pinned(size);
  });
  return {memory, [this, size](void* returned) {
            if (are_drivers_inherited) return;
            const std::scoped_lock lock(mutex_);
            idle_pinned_.emplace(size, returned);
          }};
}

Event Gpu::mark() {
  return with_runtime([](Runtime& runtime) { return runtime.mark(Queue::compute); });
}

void Gpu::wait(const Event& event) {
  with_runtime([&](Runtime& runtime) { runtime.wait(event); });
}

Kernel Gpu::kernel(const Program& program, const std::string& name) {
  return with_runtime([&](Runtime& runtime) {
    auto found = programs_.find(program);
    if (found == programs_.end()) {
      const ProfilePhase phase("compile");
      found = programs_.emplace(program, LoadedProgram{load_program(runtime, program.source()), {}}).first;
    }
    void*& handle = found->second.kernels[name];
    if (handle == nullptr) handle = runtime.find_kernel(found->second.program, name);
    return Kernel(*this, handle, program.dtype);
  });
}

std::vector<Program> Gpu::loaded_programs() {
  const std::scoped_lock lock(mutex_);
  const auto loaded = std::views::keys(programs_);
  return {loaded.begin(), loaded.end()};
}

std::function<void()> Gpu::record(const std::function<void()>& launches) {
  return with_runtime([&](Runtime& runtime) -> std::function<void()> {
    is_recording_ = true;
    const std::unique_ptr<bool, void (*)(bool*)> reset(&is_recording_, [](bool* flag) { *flag = false; });
    return [this, replay = runtime.record(launches)] { with_runtime([&](Runtime&) { replay(); }); };
  });
}

}  // namespace tandem
