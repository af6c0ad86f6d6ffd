#pragma once

#include <string>
#include <vector>

#include "tandem/core/profile.h"

namespace tandem {

// The first row has the headings.
using Cells = std::vector<std::vector<std::string>>;

// "1.25 ms", "3.5 GiB"
std::string show_seconds(double seconds);
std::string show_bytes(std::uint64_t bytes);

// Two spaces before a name stand for each level of the tree.
Cells host_cells(const Profile& profile);
Cells device_cells(const Profile& profile);
std::string wall_sentence(const Profile& profile);

}  // namespace tandem
