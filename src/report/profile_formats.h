#pragma once

#include <string>
#include <vector>

#include "tandem/report/profile_formats.h"

namespace tandem {

// A table by rows, of which the first has the headings.
using Cells = std::vector<std::vector<std::string>>;

// A duration such as "1.25 ms".
std::string show_seconds(double seconds);
// A node's device and, for an operation, its element type: "cuda:0 float32".
std::string device_label(const ProfileNode& node);

// The tables of the host's tree and of the devices' streams. A name is indented by two spaces for each level.
Cells host_cells(const Profile& profile);
Cells device_cells(const Profile& profile);
// A sentence that gives the wall time and the time spent compiling.
std::string wall_sentence(const Profile& profile);

}  // namespace tandem
