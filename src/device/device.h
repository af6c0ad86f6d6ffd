#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "device/memory/budget.h"
#include "device/runtime/runtime.h"

namespace tandem {

class Gpu;

// One physical device, shared by all its handles. It lasts for the life of the process.
class Hardware {
 public:
  explicit Hardware(FoundDevice found);
  Hardware(const Hardware&) = delete;
  Hardware& operator=(const Hardware&) = delete;
  ~Hardware();

  const DeviceInfo& info() const { return found_.info; }
  const std::string& name() const { return name_; }
  const std::string& lack() const { return found_.lack; }

  // These two start the device.
  Gpu& gpu();
  const std::shared_ptr<Budget>& budget();

  std::atomic<bool> has_passed_trial = false;  // A kernel has run on it.

 private:
  void start();

  FoundDevice found_;
  std::string name_;
  std::mutex start_mutex_;
  std::atomic<bool> started_ = false;
  std::unique_ptr<Gpu> gpu_;
  std::shared_ptr<Budget> budget_;
};

struct Device::State {
  Hardware* hardware = nullptr;
  std::shared_ptr<Budget> own_budget = nullptr;
  bool tf32 = false;
  Tuning tuning = {};
  std::vector<Device> members = {};  // Of a list. The rest is then as in the first of them.

  const std::shared_ptr<Budget>& budget() const { return own_budget ? own_budget : hardware->budget(); }
};

// One member is no list.
Device list_of(std::vector<Device> members);

inline Gpu& gpu_of(const Device& device) { return state_of(device).hardware->gpu(); }

// The bytes that the device's budget has left.
inline std::size_t available_memory(const Device& device) { return state_of(device).budget()->available(); }

// Whether this process was forked after a driver had listed its devices. The driver's threads are then missing.
bool are_drivers_inherited();
void require_own_drivers();

// Throws DeviceError if the device cannot compute in `dtype`.
void require_precision(const Device& device, Dtype dtype);

}  // namespace tandem
