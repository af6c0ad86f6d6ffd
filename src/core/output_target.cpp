#include "tandem/core/internal/output_target.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "core/fail.h"
#include "tandem/core/internal/numbers.h"

namespace tandem {
namespace {

bool lists_descriptors(const std::filesystem::path& folder) {
  struct statfs system{};
  return folder.filename() == "fd" && statfs(folder.c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

// Links are followed one at a time: the last may dangle, and one in /proc/PID/fd stands for an open file, not a path.
OutputTarget follow_links(std::filesystem::path path) {
  namespace fs = std::filesystem;
  const bool is_special = fs::is_other(path);  // It throws for a loop of links.
  for (path = fs::absolute(path);; path = path.parent_path() / fs::read_symlink(path)) {
    const fs::path folder = fs::canonical(path.parent_path());
    path = folder / path.filename();
    if (lists_descriptors(folder)) {
      const bool is_own = folder.native().starts_with((fs::canonical("/proc/self") / "").native());
      if (is_own && fs::is_symlink(path)) return {path, parse_integer<int>(path.filename().native())};
      return {.path = path, .is_special = true};
    }
    if (!fs::is_symlink(path)) return {.path = path, .is_special = is_special};
  }
}

}  // namespace

OutputTarget output_target(const std::filesystem::path& name) {
  try {
    return follow_links(name);
  } catch (const std::filesystem::filesystem_error& error) {
    fail<FileError>("cannot write {}: {}", name.string(), error.code().message());
  }
}

}  // namespace tandem
