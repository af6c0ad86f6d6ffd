#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <cstddef>
#include <string>
#include <system_error>
#include <utility>

#include "tandem/core/error.h"

namespace tandem {

template <class Kind, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Kind(fmt::format(message, std::forward<Args>(args)...));
}

// The description of errno.
inline std::string system_error_text() { return std::generic_category().message(errno); }

// A size for a message, such as "1.5 MiB (1572864 bytes)".
inline std::string describe_bytes(std::size_t bytes) {
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  auto amount = static_cast<double>(bytes) / 1024;
  const char* prefix = "KMGTPE";
  for (std::size_t rest = bytes >> 20; rest > 0; rest >>= 10, ++prefix) amount /= 1024;
  return fmt::format("{:.1f} {}iB ({} bytes)", amount, *prefix, bytes);
}

}  // namespace tandem
