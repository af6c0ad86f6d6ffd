#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/core/types.h"

namespace TANDEM_PUBLIC tandem {

// The totals of one phase, such as "compile", or one operation, such as "multiply", over its calls from one parent.
struct ProfileNode {
  std::string name;
  std::string device;               // Such as "cuda:0". Empty for a phase that belongs to no device.
  std::optional<Dtype> dtype = {};  // The element type of an operation. A phase has none.
  int depth = 0;
  std::int64_t calls = 0;
  double seconds = 0, self_seconds = 0;                      // On the host, with and without the node's children.
  double device_seconds = 0;                                 // Of the work that the node and its children queued.
  std::uint64_t bytes = 0;                                   // The size of the operands and results.
  std::uint64_t peak_host_bytes = 0, peak_device_bytes = 0;  // The most that all matrices held during a call.
};

// The totals of one kind of kernel, copy or replayed graph on one stream, timed by the device's own events.
struct DeviceWork {
  std::string stream;  // Such as "cuda:0 compute", "cuda:0 upload" or "cuda:0 download".
  std::string name;
  std::string caller;  // The phase or operation that queued the work.
  std::int64_t calls = 0;
  double seconds = 0;
  std::uint64_t bytes = 0;  // The bytes copied; 0 for a kernel.
};

// One call on the time line. `start` is in seconds from the start of the profile.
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
  double compile_seconds = 0;           // The total of the nodes named "compile": compiling and loading kernels.
  std::vector<TraceEvent> events;
  std::int64_t dropped_events = 0;  // A long run keeps its first events, and later only the long ones.

  double wall_seconds() const { return nodes.empty() ? 0 : nodes.front().seconds; }
};

struct ProfileOptions {
  // Launches the kernels of a CUDA graph singly, which times each kernel but slows short ones down.
  bool expands_graphs = false;
  // Makes every operation wait for its device, so that its seconds on the host include the device's work. Short
  // operations are slower, graphs are expanded, and `device_work` stays empty.
  bool waits_for_devices = false;
};

// The process has one profile at a time, so starting a second is an OptionError. By default, a profile makes nothing
// wait for a device before finish_profile().
void start_profile(const ProfileOptions& options = {});
Profile finish_profile();

// Adds the time until the end of its scope to the running profile, as a node. Without a profile it only tests a flag.
class ProfilePhase {
 public:
  explicit ProfilePhase(std::string_view name, std::string_view device = {}, std::uint64_t bytes = 0,
                        std::optional<Dtype> dtype = {});
  ProfilePhase(const ProfilePhase&) = delete;
  ProfilePhase& operator=(const ProfilePhase&) = delete;
  ~ProfilePhase();

 private:
  std::uint64_t profile_ = 0;  // The number of the profile that was running at the start, or 0.
  std::size_t node_ = 0, parent_ = 0;
  double start_ = 0;
};

// A row of the flat table: the totals of one operation on one element type and device, wherever it was called.
struct ProfileEntry {
  std::string operation;
  Dtype dtype = Dtype::float32;
  std::string device;
  std::int64_t calls = 0;
  double seconds = 0;       // Includes the operations that this one calls.
  std::uint64_t bytes = 0;  // The size of the operands and results.
};

// The operations of a profile as a flat table, the longest total first.
std::vector<ProfileEntry> profile_entries(const Profile& profile);

// A switch for the flat table, like that of the NERV toolkit. Turning it on starts a profile that waits for devices.
// The table adds up all such profiles since clear_profile(), and may be read while one is running.
void set_profiling(bool on);
std::vector<ProfileEntry> profile_entries();
void print_profile(std::ostream& out);
void clear_profile();

}  // namespace TANDEM_PUBLIC tandem
