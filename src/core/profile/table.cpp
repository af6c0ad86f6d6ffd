#include "tandem/core/profiler.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <ostream>

#include "core/profile/table.h"

namespace tandem {
namespace {

std::atomic<bool> profiling = false;
std::mutex table_mutex;
std::vector<ProfileEntry> table;

}  // namespace

void set_profiling(bool on) { profiling = on; }
bool is_profiling() { return profiling.load(std::memory_order_relaxed); }

void add_to_profile(const ProfileEntry& entry) {
  const std::scoped_lock lock(table_mutex);
  const auto total = std::ranges::find_if(table, [&](const ProfileEntry& other) {
    return other.operation == entry.operation && other.dtype == entry.dtype && other.device == entry.device;
  });
  if (total == table.end()) {
    table.push_back(entry);
    return;
  }
  total->calls += entry.calls;
  total->seconds += entry.seconds;
  total->bytes += entry.bytes;
}

std::vector<ProfileEntry> profile_entries() {
  const std::scoped_lock lock(table_mutex);
  std::vector<ProfileEntry> entries = table;
  std::ranges::sort(entries, std::greater{}, &ProfileEntry::seconds);
  return entries;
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
  table.clear();
}

}  // namespace tandem
