#include "tandem/io/internal/format_libraries.h"

#include <atomic>

#include "core/fail.h"

namespace tandem {
namespace {

std::atomic<const FormatLibraries*> installed_format_libraries = nullptr;

}  // namespace

void set_format_libraries(const FormatLibraries* libraries) { installed_format_libraries = libraries; }

const FormatLibraries& libraries_for(const LibraryFormat& format, const std::string& action) {
  const FormatLibraries* const libraries = installed_format_libraries;
  if (libraries != nullptr && libraries->has(format)) return *libraries;
  fail<FileError>("{} needs {}: pip install 'tandem-ml[files]'", action,
                  libraries != nullptr ? "a library that is not installed" : "the Python package's own tandem command");
}

}  // namespace tandem
