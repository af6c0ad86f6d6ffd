#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include "tandem/core/types.h"

namespace TANDEM_PUBLIC tandem {

// Totals for one operation on one element type and device.
struct ProfileEntry {
  std::string operation;
  Dtype dtype = Dtype::float32;
  std::string device;
  std::int64_t calls = 0;
  double seconds = 0;       // Includes the operations that this one calls.
  std::uint64_t bytes = 0;  // The size of the operands and results.
};

// The plain table of totals; tandem/core/profile.h has a tree.
// Off by default. While it is on, every operation waits for its device, which slows short ones down.
void set_profiling(bool on);
bool is_profiling();

// The longest total comes first.
std::vector<ProfileEntry> profile_entries();
void print_profile(std::ostream& out);
void clear_profile();

}  // namespace TANDEM_PUBLIC tandem
