#include "device/hardware/gpu.h"

#include <ranges>

#include "core/names.h"
#include "core/profile/profile.h"

namespace tandem {

void require_own_drivers() {
  if (!are_drivers_inherited) return;
  fail<DeviceError>(
      "a forked process cannot use a GPU once its parent has listed or used one; use the CPU, or spawn a fresh "
      "process");
}

Gpu::Gpu(std::unique_ptr<Runtime> runtime, const DeviceInfo& info, std::string name)
    : runtime_(std::move(runtime)),
      name_(std::move(name)),
      capabilities_(runtime_->capabilities()),
      pool_(*runtime_, info.largest_allocation_bytes, info.memory_bytes / 8) {}

template <class Command>
void Gpu::enqueue(Queue queue, std::string_view name, std::size_t bytes, const Command& command) {
  with_runtime([&](Runtime& runtime) {
    if (!profile_times_device_work()) return command();
    constexpr Names<Queue, 3> queues{"queue", {"compute", "upload", "download"}};
    add_device_work(fmt::format("{} {}", name_, queues[queue]), std::string(name), bytes,
                    runtime.timed(queue, command));
  });
}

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

void Gpu::upload(Queue queue, DevicePointer to, const void* from, std::size_t bytes) {
  enqueue(queue, "upload", bytes, [&] { runtime_->upload(queue, to, from, bytes); });
}

void Gpu::download(Queue queue, void* to, DevicePointer from, std::size_t bytes) {
  enqueue(queue, "download", bytes, [&] { runtime_->download(queue, to, from, bytes); });
}

void Gpu::copy(DevicePointer to, DevicePointer from, std::size_t bytes) {
  if (bytes > 0) enqueue(Queue::compute, "copy", bytes, [&] { runtime_->copy(to, from, bytes); });
}

std::shared_ptr<void> Gpu::borrow_pinned(std::size_t bytes) {
  const std::size_t size = std::bit_ceil(std::max<std::size_t>(bytes, 4096));
  void* memory = with_runtime([&](Runtime& runtime) -> void* {
    if (const auto idle = idle_pinned_.extract(size)) return idle.mapped();
    const ProfilePhase phase("pin_memory", name_, size);
    return runtime.allocate_pinned(size);
  });
  return {memory, [this, size](void* returned) {
            if (are_drivers_inherited) return;
            const std::scoped_lock lock(mutex_);
            idle_pinned_.emplace(size, returned);
          }};
}

Event Gpu::mark(Queue queue) {
  return with_runtime([&](Runtime& runtime) { return runtime.mark(queue); });
}

void Gpu::wait(const Event& event) {
  const ProfilePhase phase("wait", name_);
  with_runtime([&](Runtime& runtime) { runtime.wait(event); });
}

Kernel Gpu::kernel(const Program& program, const std::string& name) {
  return with_runtime([&](Runtime& runtime) {
    auto found = programs_.find(program);
    if (found == programs_.end()) {
      const ProfilePhase phase("compile");
      found = programs_.emplace(program, LoadedProgram{load_program(runtime, program.source()), {}}).first;
    }
    auto& [kept_name, handle] = *found->second.kernels.try_emplace(name).first;
    if (handle == nullptr) {
      const ProfilePhase phase("compile");  // A driver may load a kernel only now.
      handle = runtime.find_kernel(found->second.program, name);
    }
    return Kernel(*this, handle, kept_name, program.dtype);
  });
}

std::vector<Program> Gpu::loaded_programs() {
  const std::scoped_lock lock(mutex_);
  const auto loaded = std::views::keys(programs_);
  return {loaded.begin(), loaded.end()};
}

void Gpu::launch(void* kernel, std::string_view name, const Grid& grid, std::span<const KernelArgument> arguments) {
  enqueue(Queue::compute, name, 0, [&] { runtime_->launch(kernel, grid, arguments); });
}

bool Gpu::multiply_by_library(const Gemm<DevicePointer>& product, Dtype dtype, bool tf32) {
  if (!with_runtime([](Runtime& runtime) { return runtime.has_library(); })) return false;
  enqueue(Queue::compute, "library_product", 0, [&] { runtime_->multiply_by_library(product, dtype, tf32); });
  return true;
}

std::function<void()> Gpu::record(const std::function<void()>& launches) {
  const ProfilePhase phase("record_graph", name_);
  const MutedProfile muted;
  return with_runtime([&](Runtime& runtime) -> std::function<void()> {
    is_recording_ = true;
    const std::unique_ptr<bool, void (*)(bool*)> reset(&is_recording_, [](bool* flag) { *flag = false; });
    return [this, replay = runtime.record(launches)] {
      const ProfilePhase replaying("replay_graph", name_);
      enqueue(Queue::compute, "graph", 0, replay);
    };
  });
}

}  // namespace tandem
