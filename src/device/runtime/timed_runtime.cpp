#include "device/runtime/timed_runtime.h"

#include <map>

#include "core/names.h"

namespace tandem {
namespace {

constexpr Names<Queue, 3> queue_names{"queue", {"compute", "upload", "download"}};

class TimedRuntime final : public Runtime {
 public:
  TimedRuntime(std::unique_ptr<Runtime> inner, std::string device)
      : inner_(std::move(inner)), device_(std::move(device)) {}

  Capabilities capabilities() override { return inner_->capabilities(); }
  void* allocate(std::size_t bytes) override { return inner_->allocate(bytes); }
  void release(void* allocation) noexcept override { inner_->release(allocation); }
  Event mark(Queue queue) override { return inner_->mark(queue); }
  void make_wait(Queue queue, const Event& event) override { inner_->make_wait(queue, event); }
  std::string compiler_identity() override { return inner_->compiler_identity(); }
  std::string compile(const std::string& source) override { return inner_->compile(source); }
  void* load(const std::string& binary) override { return inner_->load(binary); }
  std::uintptr_t native_stream() override { return inner_->native_stream(); }
  void wait_for_other_libraries() override { inner_->wait_for_other_libraries(); }
  bool can_record() const override { return inner_->can_record(); }
  bool has_library() override { return inner_->has_library(); }

  std::byte* allocate_pinned(std::size_t bytes) override {
    const ProfilePhase phase("pin_memory", device_, bytes);
    return inner_->allocate_pinned(bytes);
  }

  void wait(const Event& event) override {
    const ProfilePhase phase("wait", device_);
    inner_->wait(event);
  }

  void upload(Queue queue, DevicePointer to, const void* from, std::size_t bytes) override {
    run(queue, "upload", bytes, [&] { inner_->upload(queue, to, from, bytes); });
  }

  void download(Queue queue, void* to, DevicePointer from, std::size_t bytes) override {
    run(queue, "download", bytes, [&] { inner_->download(queue, to, from, bytes); });
  }

  void copy(DevicePointer to, DevicePointer from, std::size_t bytes) override {
    run(Queue::compute, "copy", bytes, [&] { inner_->copy(to, from, bytes); });
  }

  void* find_kernel(void* program, const std::string& name) override {
    const ProfilePhase phase("compile");  // A driver may load a kernel only now.
    void* kernel = inner_->find_kernel(program, name);
    kernel_names_[kernel] = name;
    return kernel;
  }

  void launch(void* kernel, const Grid& grid, std::span<const KernelArgument> arguments) override {
    run(Queue::compute, has_profile() ? kernel_names_.at(kernel) : std::string_view(), 0,
        [&] { inner_->launch(kernel, grid, arguments); });
  }

  void multiply_by_library(const Gemm<DevicePointer>& product, Dtype dtype, bool tf32) override {
    run(Queue::compute, "library_product", 0, [&] { inner_->multiply_by_library(product, dtype, tf32); });
  }

  std::function<void()> record(const std::function<void()>& launches) override {
    const ProfilePhase phase("record_graph", device_);
    const MutedProfile muted;
    return [this, replay = inner_->record(launches)] {
      const ProfilePhase replaying("replay_graph", device_);
      run(Queue::compute, "graph", 0, replay);
    };
  }

 private:
  template <class Command>
  void run(Queue queue, std::string_view name, std::size_t bytes, const Command& command) {
    if (!profile_times_device_work()) return command();
    add_device_work(device_ + " " + std::string(queue_names[queue]), std::string(name), bytes,
                    inner_->timed(queue, command));
  }

  std::unique_ptr<Runtime> inner_;
  std::string device_;
  std::map<void*, std::string> kernel_names_;
};

}  // namespace

std::unique_ptr<Runtime> with_timing(std::unique_ptr<Runtime> runtime, std::string device) {
  return std::make_unique<TimedRuntime>(std::move(runtime), std::move(device));
}

}  // namespace tandem
