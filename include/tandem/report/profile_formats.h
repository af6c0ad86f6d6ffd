#pragma once

#include <string>

#include "tandem/core/profile.h"

namespace TANDEM_PUBLIC tandem {

// The tree and the streams, for a terminal. Branches below a thousandth of the run are left out.
std::string to_text(const Profile& profile);
// All but the events.
std::string to_json(const Profile& profile);
// The events in Chrome's trace format, which Perfetto opens.
std::string to_trace(const Profile& profile);

}  // namespace TANDEM_PUBLIC tandem
