#pragma once

#include <string>

#include "tandem/core/profile.h"

namespace TANDEM_PUBLIC tandem {

// The tree and the streams as text for a terminal. Branches below a thousandth of the run are left out.
std::string to_text(const Profile& profile);
// The tree and the streams as JSON, without the trace events.
std::string to_json(const Profile& profile);
// The trace events in Chrome's format, which Perfetto opens.
std::string to_trace(const Profile& profile);

}  // namespace TANDEM_PUBLIC tandem
