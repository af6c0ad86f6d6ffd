#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/profile/profile.h"
#include "device/runtime/gemm.h"
#include "tandem/device/info.h"

namespace tandem {

// The sizes that the host shares with every kernel. Program::source() defines them for the dialect.
constexpr int group_size = 256;
constexpr int team_size = 32;
constexpr int cuda_teams_per_group = 4;
constexpr Index block_side = 32, block_depth = 16;
constexpr int teams_per_block_group = 4;

// A place in a GPU's memory. OpenCL's allocations are opaque, so the offset travels beside the handle.
struct DevicePointer {
  void* allocation = nullptr;
  std::size_t offset = 0;

  DevicePointer operator+(std::size_t bytes) const { return {allocation, offset + bytes}; }
  // For the CPU and CUDA, whose allocations are addresses.
  std::byte* address() const { return static_cast<std::byte*>(allocation) + offset; }
};

// A pointer, or a scalar of `scalar_bytes` bytes held in the low end of `scalar`.
struct KernelArgument {
  DevicePointer pointer = {};
  std::uint64_t scalar = 0;
  std::size_t scalar_bytes = 0;
};

struct Grid {
  Index groups = 1;
  int group_size = 1;
  std::size_t arena_bytes = 0;  // The size of the kernel's TD_ARENA, if it has one.
  bool starts_early = false;    // Only for a kernel that calls await_earlier_kernels().
};

// Each queue runs in order; different queues overlap.
enum class Queue { compute, upload, download };

// A point in a queue, which has passed once the commands before it have finished.
using Event = std::shared_ptr<void>;

struct Capabilities {
  int teams_per_group = 1;  // In a team kernel; equals the prelude's TD_TEAMS_PER_GROUP.
  bool exact_square_root = true;
  bool keeps_subnormals = true;  // In float32. Float64 always does.
  bool has_graphs = false;       // Whether a replay of record() is cheaper than launching again.
  bool tf32 = false;
  bool has_fast_tf32 = false;  // Three TF32 products take less time than one in float32.
};

// What CUDA and OpenCL each provide. Calls are serialised by the Gpu that owns the runtime.
class Runtime {
 public:
  Runtime() = default;
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  virtual ~Runtime() = default;

  // Neither this nor compiling starts the device, so kernels can compile while it starts.
  virtual Capabilities capabilities() = 0;

  // OpenCL knows only the total.
  virtual std::size_t free_memory() = 0;
  // Returns null if the device is full.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* allocation) noexcept = 0;
  // Page-locked host memory, which the device reaches at full speed. It lasts as long as the runtime.
  virtual std::byte* allocate_pinned(std::size_t bytes) = 0;

  // Copies are queued; the host's memory is in use until a later event on that queue has passed.
  virtual void upload(Queue queue, DevicePointer to, const void* from, std::size_t bytes) = 0;
  virtual void download(Queue queue, void* to, DevicePointer from, std::size_t bytes) = 0;
  virtual void copy(DevicePointer to, DevicePointer from, std::size_t bytes) = 0;

  virtual Event mark(Queue queue) = 0;
  virtual void make_wait(Queue queue, const Event& event) = 0;
  virtual void wait(const Event& event) = 0;

  // Names everything but the source that a compiled binary depends on: device, compiler and options.
  virtual std::string compiler_identity() = 0;
  // Unlike the other calls, this one may come from several threads at once.
  virtual std::string compile(const std::string& source) = 0;
  // Programs and kernels last as long as the runtime.
  virtual void* load(const std::string& binary) = 0;
  virtual void* find_kernel(void* program, const std::string& name) = 0;
  virtual void launch(void* kernel, const Grid& grid, std::span<const KernelArgument> arguments) = 0;

  // For sharing memory with other libraries, which only CUDA does: the compute queue's own handle, and a wait for
  // all work on the device, whoever queued it.
  virtual std::uintptr_t native_stream() { return 0; }
  virtual void wait_for_other_libraries() {}

  // Queues one command, and times it on the device.
  virtual Timing timed(Queue queue, const std::function<void()>& command) = 0;

  // Records what `launches` queues as a graph, if the runtime can, and returns a function that replays it more cheaply.
  virtual std::function<void()> record(const std::function<void()>& launches) { return launches; }

  // has_library() opens the vendor's BLAS, if there is one. multiply_by_library() then queues a product on it.
  virtual bool has_library() { return false; }
  virtual void multiply_by_library(const Gemm<DevicePointer>& /*product*/, Dtype /*dtype*/, bool /*tf32*/) {}
};

// A device that has been listed but not started.
struct FoundDevice {
  DeviceInfo info;
  std::function<std::unique_ptr<Runtime>()> open;  // Empty for the CPU.
  std::string why_unusable = {};  // Empty unless its specifications show that it cannot run Tandem's kernels.
};

struct Discovery {
  std::vector<FoundDevice> devices;
  std::string why_none;  // If there are no devices, the reason and the remedy.
};

}  // namespace tandem
