#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/core/visibility.h"

namespace TANDEM_PUBLIC tandem {

// The calls of one phase or operation from one parent.
struct ProfileNode {
  std::string name;
  std::string device;  // An operation's device and precision, such as "cuda:0 float32". Empty for a phase.
  int depth = 0;
  std::int64_t calls = 0;
  double seconds = 0, self_seconds = 0;                      // On the host. The second leaves out its children.
  double device_seconds = 0;                                 // Of the work that it and its children queued.
  std::uint64_t bytes = 0;                                   // The size of the operands and results.
  std::uint64_t peak_host_bytes = 0, peak_device_bytes = 0;  // In all matrices, while it ran.
};

// One kind of kernel, copy or replayed graph on one stream, timed by the device's own events.
struct DeviceWork {
  std::string stream;  // "cuda:0 compute", "cuda:0 upload" or "cuda:0 download"
  std::string name;
  std::string caller;  // The phase or operation that queued it.
  std::int64_t calls = 0;
  double seconds = 0;
  std::uint64_t bytes = 0;  // Of a copy.
};

struct TraceEvent {
  std::string name;
  std::string track;  // "host", another thread or a stream.
  double start = 0, seconds = 0;
};

struct Profile {
  // A tree, with each node before its children, the longest first. The first node is the whole run, whose seconds are
  // the wall time and the sum of its tree's self times. A second root has whatever other threads did meanwhile.
  std::vector<ProfileNode> nodes;
  std::vector<DeviceWork> device_work;  // By stream, and then the longest first.
  double compile_seconds = 0;           // Compiling and loading kernels, which the tree has as "compile".
  std::vector<TraceEvent> events;
  std::int64_t dropped_events = 0;  // A long run keeps its first events, and later only the long ones.
};

struct ProfileOptions {
  // Launches the kernels of a CUDA graph singly, which times each but slows short ones down.
  bool expands_graphs = false;
};

// The process has one profile at a time, so starting a second is an OptionError. Nothing waits for a device on its
// account until it finishes.
void start_profile(const ProfileOptions& options = {});
Profile finish_profile();

// Names the time until the end of its scope. Without a profile it only tests a flag.
class ProfilePhase {
 public:
  explicit ProfilePhase(std::string_view name, std::string_view device = {}, std::uint64_t bytes = 0);
  ProfilePhase(const ProfilePhase&) = delete;
  ProfilePhase& operator=(const ProfilePhase&) = delete;
  ~ProfilePhase();

 private:
  std::uint64_t profile_ = 0;  // The number of the profile that it belongs to, if any.
  std::size_t node_ = 0, parent_ = 0;
  double start_ = 0;
};

}  // namespace TANDEM_PUBLIC tandem
