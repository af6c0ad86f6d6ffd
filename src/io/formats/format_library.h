#pragma once

#include "core/shared_library.h"
#include "device/runtime/library_folders.h"

namespace tandem {

// The copy of a format's library that the wheel carries, or else the system's in one of these versions.
inline std::optional<SharedLibrary> open_format_library(std::string_view name, std::initializer_list<int> versions) {
  for (const std::filesystem::path& folder : library_folders()) {
    if (auto bundled = SharedLibrary::open(folder / fmt::format("libtandem_{}.so", name))) return bundled;
  }
  for (const int version : versions) {
    if (auto installed = SharedLibrary::open(fmt::format("lib{}.so.{}", name, version))) return installed;
  }
  return std::nullopt;
}

}  // namespace tandem
