#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <map>
#include <mutex>
#include <optional>

#include "device/memory/pool.h"
#include "device/runtime/compilation.h"
#include "device/runtime/program.h"

namespace tandem {

// Whether this process was forked after a GPU's driver had listed its devices. The driver's threads are then missing.
inline std::atomic<bool> are_drivers_inherited = false;
// Throws DeviceError in such a process.
void require_own_drivers();

class Kernel;

// An open CUDA or OpenCL device: its memory, copies and kernels. It is thread-safe, and all kernels run on one queue,
// in the order of the calls. Its commands and waits appear in the running profile, under the device's `name`.
class Gpu {
 public:
  Gpu(std::unique_ptr<Runtime> runtime, const DeviceInfo& info, std::string name);

  const Capabilities& capabilities() const { return capabilities_; }

  // Returns null if the device is full.
  void* allocate(std::size_t bytes);
  void release(void* allocation, std::size_t bytes);
  // The bytes that other programs and libraries leave to allocate now.
  std::size_t free_memory();

  // Copies are only queued, so the host's memory is in use until a later event of that queue has passed.
  void upload(Queue queue, DevicePointer to, const void* from, std::size_t bytes);
  void download(Queue queue, void* to, DevicePointer from, std::size_t bytes);
  // Copies within the device. The ranges must not overlap.
  void copy(DevicePointer to, DevicePointer from, std::size_t bytes);

  // Pinned host memory, with which a copy can be queued without waiting. Pinning is slow, so the memory is reused: work
  // on it must have finished before the last pointer goes.
  std::shared_ptr<void> borrow_pinned(std::size_t bytes);

  // Marks the end of the work that is in a queue so far.
  Event mark(Queue queue = Queue::compute);
  void wait(const Event& event);
  void synchronize() { wait(mark()); }

  // The kernel `name` of a program, which is compiled on first use.
  Kernel kernel(const Program& program, const std::string& name);
  // Starts to compile a program that will be needed, and returns at once.
  void prepare(const Program& program);
  // Runs `launches`, and compiles the programs that they need side by side. From the first kernel that is not ready,
  // commands wait on the host until a result is needed or `launches` ends. It runs under the lock, so it must not call
  // the user's code, or wait for another thread that uses the device.
  void compiling_together(const std::function<void()>& launches);
  // The programs that have been asked for, and whether a kernel of each has been.
  std::map<Program, bool> programs();

  // Queues a product on the vendor's BLAS, or returns false if there is none.
  bool multiply_by_library(const Gemm<DevicePointer>& product, Dtype dtype, bool tf32);

  // Records what `launches` queues as a graph, and returns a function that replays the graph. `launches` must have run
  // before, so that it neither allocates nor compiles, and must queue the same kernels and arguments every time.
  std::function<void()> record(const std::function<void()>& launches);

  // Calls body(runtime) under the lock.
  template <class Body>
  decltype(auto) with_runtime(Body&& body) {
    const auto lock = lock_drivers();
    queue_held_commands();
    return body(*runtime_);
  }

 private:
  friend class Kernel;

  struct ProgramState {
    std::optional<Compilation> compilation;  // Until it is loaded.
    void* loaded = nullptr;
    std::map<std::string, void*> kernels;  // Each is null until it is loaded.
  };
  struct KernelRef {
    ProgramState* program;
    std::map<std::string, void*>::value_type* entry;
  };

  std::unique_lock<std::recursive_mutex> lock_drivers() {
    require_own_drivers();
    return std::unique_lock(mutex_);
  }

  ProgramState& state_of(const Program& program);
  void* load(KernelRef kernel);
  void launch(KernelRef kernel, const Grid& grid, std::span<const KernelArgument> arguments);
  void queue_held_commands();

  // Runs `command`, which queues one command on the runtime, and adds that to the running profile.
  template <class Command>
  void enqueue(Queue queue, std::string_view name, std::size_t bytes, const Command& command);

  std::unique_ptr<Runtime> runtime_;
  std::string name_;
  Capabilities capabilities_;
  std::recursive_mutex mutex_;
  MemoryPool pool_;
  std::multimap<std::size_t, void*> idle_pinned_;
  std::map<Program, ProgramState> programs_;
  std::vector<std::function<void()>> held_commands_;
  bool is_recording_ = false, is_compiling_together_ = false, has_announced_compiling_ = false;
};

// A compiled kernel. Calling it queues a launch, whose arguments must match the kernel's parameters: int or bool for
// `int`, std::uint32_t for `u32`, Index for `i64`, std::uint64_t for `u64`, double for `real`, and for a pointer a
// DevicePointer or anything that device_pointer() takes.
class Kernel {
 public:
  template <class... Arguments>
  void operator()(const Grid& grid, const Arguments&... arguments) const {
    if (grid.groups == 0) return;
    const std::array<KernelArgument, sizeof...(Arguments)> packed = {pack(arguments)...};
    gpu_->launch(ref_, grid, packed);
  }

 private:
  friend class Gpu;

  Kernel(Gpu& gpu, Gpu::KernelRef ref, Dtype dtype) : gpu_(&gpu), ref_(ref), dtype_(dtype) {}

  template <class T>
  KernelArgument pack(const T& value) const {
    if constexpr (std::is_same_v<T, double>) {
      if (dtype_ == Dtype::float64) return pack(std::bit_cast<std::uint64_t>(value));
      return pack(std::bit_cast<std::uint32_t>(static_cast<float>(value)));
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      return {.scalar = static_cast<std::uint64_t>(value), .scalar_bytes = std::max(sizeof(T), sizeof(int))};
    } else if constexpr (std::is_same_v<T, DevicePointer>) {
      return {.pointer = value};
    } else {
      return {.pointer = device_pointer(value)};
    }
  }

  Gpu* gpu_;
  Gpu::KernelRef ref_;
  Dtype dtype_;
};

}  // namespace tandem
