#pragma once

#include <string>
#include <string_view>

namespace tandem {

// An OpenCL kernel can be given only the start of a buffer, but a view starts anywhere. This rewrites each
// kernel so that every TD_GLOBAL parameter is followed by an offset in bytes, which is added on entry.
// Line numbers stay as they are.
std::string add_pointer_offsets(std::string_view source);

}  // namespace tandem
