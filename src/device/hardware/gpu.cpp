#include "device/hardware/gpu.h"

#include <utility>

#include "core/names.h"
#include "core/profile/profile.h"
#include "tandem/core/internal/warning.h"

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
  const auto lock = lock_drivers();
  if (is_recording_) fail<DeviceError>("work that is recorded for replay must not allocate");
  if (void* const allocation = pool_.allocate(bytes)) return allocation;
  queue_held_commands();
  pool_.clear();
  return pool_.allocate(bytes);
}

void Gpu::release(void* allocation, std::size_t bytes) {
  if (are_drivers_inherited) return;
  const std::scoped_lock lock(mutex_);
  pool_.release(allocation, bytes);
  if (held_commands_.empty()) pool_.trim();
}

std::size_t Gpu::free_memory() {
  return with_runtime([&](Runtime& runtime) { return runtime.free_memory() + pool_.idle_bytes(); });
}

void Gpu::upload(Queue queue, DevicePointer to, const void* from, std::size_t bytes) {
  enqueue(queue, "upload", bytes, [&] { runtime_->upload(queue, to, from, bytes); });
}

void Gpu::download(Queue queue, void* to, DevicePointer from, std::size_t bytes) {
  enqueue(queue, "download", bytes, [&] { runtime_->download(queue, to, from, bytes); });
}

void Gpu::copy(DevicePointer to, DevicePointer from, std::size_t bytes) {
  if (bytes == 0) return;
  const auto lock = lock_drivers();
  const auto command = [=, this] { enqueue(Queue::compute, "copy", bytes, [&] { runtime_->copy(to, from, bytes); }); };
  if (held_commands_.empty()) return command();
  held_commands_.emplace_back(command);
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

Gpu::ProgramState& Gpu::state_of(const Program& program) {
  if (const auto found = programs_.find(program); found != programs_.end()) return found->second;
  const ProfilePhase phase("compile");
  Compilation compilation(*runtime_, program.source());
  if (!compilation.is_cached() && !std::exchange(has_announced_compiling_, true))
    announce(fmt::format("compiling kernels for {}, which only a first run needs", name_));
  return programs_.emplace(program, ProgramState{std::move(compilation), nullptr, {}}).first->second;
}

void* Gpu::load(KernelRef kernel) {
  auto& [name, handle] = *kernel.entry;
  if (handle != nullptr) return handle;
  const ProfilePhase phase("compile");  // A driver may load a kernel only now.
  ProgramState& program = *kernel.program;
  if (program.compilation) program.loaded = program.compilation->load();
  program.compilation.reset();
  return handle = runtime_->find_kernel(program.loaded, name);
}

Kernel Gpu::kernel(const Program& program, const std::string& name) {
  const auto lock = lock_drivers();
  ProgramState& state = state_of(program);
  const KernelRef kernel{&state, &*state.kernels.try_emplace(name).first};
  if (!is_compiling_together_) load(kernel);
  return {*this, kernel, program.dtype};
}

void Gpu::prepare(const Program& program) {
  const auto lock = lock_drivers();
  state_of(program);
}

void Gpu::compiling_together(const std::function<void()>& launches) {
  const auto lock = lock_drivers();
  if (is_compiling_together_ || is_recording_) return launches();
  is_compiling_together_ = true;
  std::exception_ptr failure;
  try {
    launches();
  } catch (...) {
    failure = std::current_exception();
  }
  is_compiling_together_ = false;
  queue_held_commands();
  if (failure) std::rethrow_exception(failure);
}

std::map<Program, bool> Gpu::programs() {
  const std::scoped_lock lock(mutex_);
  std::map<Program, bool> all;
  for (const auto& [program, state] : programs_) all.emplace(program, !state.kernels.empty());
  return all;
}

void Gpu::launch(KernelRef kernel, const Grid& grid, std::span<const KernelArgument> arguments) {
  const auto lock = lock_drivers();
  const auto command = [=, this](std::span<const KernelArgument> own) {
    void* const handle = load(kernel);
    enqueue(Queue::compute, kernel.entry->first, 0, [&] { runtime_->launch(handle, grid, own); });
  };
  const std::optional<Compilation>& compilation = kernel.program->compilation;
  const bool must_wait = is_compiling_together_ && compilation && !compilation->is_cached();
  if (!must_wait && held_commands_.empty()) return command(arguments);
  held_commands_.emplace_back([command, kept = std::vector(arguments.begin(), arguments.end())] { command(kept); });
}

void Gpu::queue_held_commands() {
  if (held_commands_.empty()) return;
  for (const std::function<void()>& command : std::exchange(held_commands_, {})) command();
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
