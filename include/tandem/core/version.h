#pragma once

#include <string_view>

#include "tandem/core/visibility.h"

namespace TANDEM_PUBLIC tandem {

// The library's version, as "major.minor.patch".
std::string_view version();

}  // namespace TANDEM_PUBLIC tandem
