#include "tandem/device/device.h"

#include <limits>
#include <ranges>

#include "core/names.h"
#include "device/device.h"
#include "device/hardware/gpu.h"
#include "device/runtime/timed_runtime.h"

namespace tandem {
namespace {

constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

Device with_each(const Device& device, const std::function<void(const Device&, Device::State&)>& change) {
  std::vector<Device> members = device.members();
  for (Device& member : members) {
    Device::State state = state_of(member);
    change(member, state);
    member = Device(std::make_shared<const Device::State>(state));
  }
  return list_of(std::move(members));
}

Device with_budget(const Device& device, std::size_t limit, std::size_t allocation_limit) {
  return with_each(device, [&](const Device&, Device::State& state) {
    state.own_budget = std::make_shared<Budget>(limit, allocation_limit, state.budget());
  });
}

}  // namespace

std::string_view to_string(DeviceKind kind) {
  return Names<DeviceKind, 3>{"kind of device", {"cpu", "cuda", "opencl"}}[kind];
}

Hardware::Hardware(FoundDevice found)
    : found_(std::move(found)),
      name_(info().kind == DeviceKind::cpu ? "cpu" : fmt::format("{}:{}", to_string(info().kind), info().index)) {}

Hardware::~Hardware() = default;

void Hardware::start() {
  if (started_) return;
  if (found_.open) require_own_drivers();
  const std::scoped_lock lock(start_mutex_);
  if (started_) return;
  std::size_t limit = info().memory_bytes;
  if (found_.open) {
    if (!lack().empty()) fail<DeviceError>("{} ({}) cannot be used: {}", name_, info().name, lack());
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

Device::Device(std::shared_ptr<const State> state) : state_(std::move(state)) {}

const DeviceInfo& Device::info() const { return state_->hardware->info(); }

std::vector<Device> Device::members() const { return state_->members.empty() ? std::vector{*this} : state_->members; }

Device list_of(std::vector<Device> members) {
  if (members.size() == 1) return members.front();
  Device::State state = state_of(members.front());
  state.members = std::move(members);
  return Device(std::make_shared<const Device::State>(state));
}

Device Device::with_memory_limit(std::size_t bytes) const { return with_budget(*this, bytes, unlimited); }
Device Device::with_allocation_limit(std::size_t bytes) const { return with_budget(*this, unlimited, bytes); }

Device Device::with_tf32() const {
  return with_each(*this, [](const Device& member, State& state) {
    if (member.is_cpu() || !gpu_of(member).capabilities().tf32) {
      fail<DeviceError>("{} has no TF32 arithmetic; it needs a CUDA device of compute capability 8.0 or later",
                        to_string(member));
    }
    state.tf32 = true;
  });
}

Device Device::with_tuning(const Tuning& tuning) const {
  if (const Index size = tuning.group_size.value_or(64); size != 64 && size != 128 && size != 256) {
    fail<OptionError>("the size of a work-group must be 64, 128 or 256, not {}", size);
  }
  if (tuning.rows_per_launch.value_or(1) < 1) fail<OptionError>("a launch takes at least one row");
  if (const Index count = tuning.iterations_per_launch.value_or(1); count < 1 || count > 1000) {
    fail<OptionError>("a launch takes 1 to 1000 iterations, not {}", count);
  }
  return with_each(*this, [&](const Device&, State& state) { state.tuning = tuning; });
}

const Tuning& Device::tuning() const { return state_->tuning; }
bool Device::tf32() const { return state_->tf32; }
std::size_t Device::memory_limit() const { return state_->budget()->limit(); }
std::size_t Device::memory_in_use() const { return state_->budget()->in_use(); }
std::size_t Device::largest_allocation() const { return state_->budget()->largest_allocation(); }

void Device::synchronize() const {
  if (!is_cpu()) gpu_of(*this).synchronize();
}

std::string to_string(const Device& device) {
  std::string text = state_of(device).hardware->name();
  for (const Device& member : state_of(device).members | std::views::drop(1)) text += ',' + to_string(member);
  return text;
}

void require_precision(const Device& device, Dtype dtype) {
  if (dtype == Dtype::float64 && !device.info().float64) {
    fail<DeviceError>("{} ({}) has no float64 arithmetic; use float32 or another device", to_string(device),
                      device.info().name);
  }
}

}  // namespace tandem
