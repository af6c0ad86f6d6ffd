#pragma once

// What devices tell the profile of tandem/core/profile.h.

#include <functional>

#include "tandem/core/profile.h"

namespace tandem {

bool has_profile();
bool profile_expands_graphs();

// Seconds on the host's steady clock.
double clock_seconds();

struct Interval {
  double start = 0, seconds = 0;  // The first is on that clock.
};

// Waits for some queued work, and says when it ran. Any thread may call it.
using Timing = std::function<Interval()>;

void add_device_work(std::string stream, std::string name, std::uint64_t bytes, Timing timing);
// For every allocation and, with a negative count, every release, whether or not there is a profile.
void count_memory(bool is_host, std::int64_t bytes);

// While one exists, this thread's phases are left out, since their work is only being recorded for replay.
class MutedPhases {
 public:
  MutedPhases();
  MutedPhases(const MutedPhases&) = delete;
  MutedPhases& operator=(const MutedPhases&) = delete;
  ~MutedPhases();
};

}  // namespace tandem
