#include "tandem/core/internal/library_folders.h"

#include <mutex>

namespace tandem {
namespace {

std::mutex folders_mutex;
std::vector<std::filesystem::path> folders;

}  // namespace

void add_library_folder(const std::filesystem::path& folder) {
  const std::scoped_lock lock(folders_mutex);
  folders.push_back(folder);
}

std::vector<std::filesystem::path> library_folders() {
  const std::scoped_lock lock(folders_mutex);
  return folders;
}

}  // namespace tandem
