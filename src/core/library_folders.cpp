#include "tandem/core/internal/library_folders.h"

#include <mutex>

#include "tandem/device/internal/device.h"

namespace tandem {
namespace {

std::mutex mutex;
std::vector<std::filesystem::path> folders;

}  // namespace

void add_library_folder(std::string_view folder) {
  const std::scoped_lock lock(mutex);
  folders.emplace_back(folder);
}

std::vector<std::filesystem::path> library_folders() {
  const std::scoped_lock lock(mutex);
  return folders;
}

}  // namespace tandem
