#pragma once

// The calls by which devices feed the running profile.

#include <functional>

#include "tandem/core/profile.h"

namespace tandem {

// Each is false unless a profile is running.
bool has_profile();
bool profile_expands_graphs();
bool profile_waits_for_devices();
bool profile_times_device_work();

// The nodes of the running profile, in no order, with the calls, seconds and bytes that they have so far.
std::vector<ProfileNode> running_profile_nodes();

struct Interval {
  double start = 0, seconds = 0;  // `start` is a value of clock_seconds().
};

// Waits for a queued command, and returns when it ran. Any thread may call a Timing.
using Timing = std::function<Interval()>;

void add_device_work(std::string stream, std::string name, std::uint64_t bytes, Timing timing);
// Counts an allocation or, with negative `bytes`, a release. Call it whether or not a profile is running.
void count_memory(bool is_host, std::int64_t bytes);

// Leaves this thread's phases and device work out of the profile, for a scope that only records a graph for replay.
class MutedProfile {
 public:
  MutedProfile();
  MutedProfile(const MutedProfile&) = delete;
  MutedProfile& operator=(const MutedProfile&) = delete;
  ~MutedProfile();
};

}  // namespace tandem
