#pragma once

#include <string>
#include <string_view>

namespace tandem {

// Rewrites each kernel so that every TD_GLOBAL parameter is followed by an offset in bytes, which is added on entry.
// OpenCL can pass only the start of a buffer, but a view starts anywhere. Line numbers stay as they are.
std::string add_pointer_offsets(std::string_view source);

}  // namespace tandem
