// NERV's flat table of operations, as a view of the profile's tree.

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <ostream>

#include "core/profile/profile.h"

namespace tandem {
namespace {

std::mutex table_mutex;
std::vector<ProfileEntry> finished_totals;  // Of the profiles that set_profiling() has finished.

std::vector<ProfileEntry> add_operations(std::vector<ProfileEntry> table, const std::vector<ProfileNode>& nodes) {
  for (const ProfileNode& node : nodes) {
    if (!node.dtype) continue;
    auto total = std::ranges::find_if(table, [&](const ProfileEntry& entry) {
      return entry.operation == node.name && entry.dtype == node.dtype && entry.device == node.device;
    });
    if (total == table.end()) total = table.insert(total, {node.name, *node.dtype, node.device});
    total->calls += node.calls;
    total->seconds += node.seconds;
    total->bytes += node.bytes;
  }
  std::ranges::sort(table, std::greater{}, &ProfileEntry::seconds);
  return table;
}

}  // namespace

std::vector<ProfileEntry> profile_entries(const Profile& profile) { return add_operations({}, profile.nodes); }

void set_profiling(bool on) {
  const std::scoped_lock lock(table_mutex);
  if (on == profile_waits_for_devices()) return;
  if (on) return start_profile({.waits_for_devices = true});
  finished_totals = add_operations(finished_totals, finish_profile().nodes);
}

std::vector<ProfileEntry> profile_entries() {
  const std::scoped_lock lock(table_mutex);
  return profile_waits_for_devices() ? add_operations(finished_totals, running_profile_nodes()) : finished_totals;
}

void print_profile(std::ostream& out) {
  out << fmt::format("{:<24} {:<8} {:<9} {:>9} {:>12} {:>15}\n", "operation", "dtype", "device", "calls", "seconds",
                     "bytes");
  for (const ProfileEntry& entry : profile_entries()) {
    out << fmt::format("{:<24} {:<8} {:<9} {:>9} {:>12.6f} {:>15}\n", entry.operation, to_string(entry.dtype),
                       entry.device, entry.calls, entry.seconds, entry.bytes);
  }
}

void clear_profile() {
  const std::scoped_lock lock(table_mutex);
  finished_totals.clear();
  if (!profile_waits_for_devices()) return;
  finish_profile();
  start_profile({.waits_for_devices = true});
}

}  // namespace tandem
