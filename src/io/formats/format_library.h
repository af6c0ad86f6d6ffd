#pragma once

#include "core/shared_library.h"
#include "tandem/core/internal/library_folders.h"

namespace tandem {

// Opens the library `name`: the copy that the wheel carries, or else the system's in one of `versions`. Without either, it
// throws a FileError that says which `packages` would let `source`, a file in `format`, be read.
inline SharedLibrary open_format_library(std::string_view source, std::string_view format, std::string_view name,
                                         std::initializer_list<int> versions, std::string_view packages) {
  for (const std::filesystem::path& folder : library_folders()) {
    if (auto bundled = SharedLibrary::open(folder / fmt::format("libtandem_{}.so", name))) return *bundled;
  }
  for (const int version : versions) {
    if (auto installed = SharedLibrary::open(fmt::format("lib{}.so.{}", name, version))) return *installed;
  }
  fail<FileError>("{} is a {} file, and reading it needs the library {}; install {}", source, format, name, packages);
}

}  // namespace tandem
