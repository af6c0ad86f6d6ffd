#include "device/cuda/toolkit.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <vector>

#include "tandem/core/internal/library_folders.h"

namespace tandem {
namespace {

namespace fs = std::filesystem;

bool is_readable(const fs::path& path) { return access(path.c_str(), R_OK) == 0; }

std::vector<fs::path> roots_to_search(const char* chosen, int major) {
  std::vector<fs::path> roots;
  if (chosen != nullptr) {
    std::istringstream list(chosen);
    for (std::string root; std::getline(list, root, ':');) roots.emplace_back(root);
    return roots;
  }
  roots = library_folders();
  std::erase_if(roots, [](const fs::path& root) { return !is_readable(root / "nvidia"); });
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"}) {
    if (const char* root = std::getenv(variable)) roots.emplace_back(root);
  }
  roots.emplace_back("/usr/local/cuda");
  roots.emplace_back(fmt::format("/usr/local/cuda-{}", major));
  return roots;
}

}  // namespace

std::optional<SharedLibrary> open_toolkit_library(std::string_view name, int major, std::string_view companion) {
  const std::string file = fmt::format("lib{}.so.{}", name, major);
  const std::string companion_prefix = fmt::format("lib{}.so.{}", companion, major);
  const std::string wheel = major >= 13       ? fmt::format("cu{}", major)
                            : name == "nvrtc" ? "cuda_nvrtc"
                                              : std::string(name);
  const char* chosen = std::getenv("TANDEM_CUDA_PATH");

  for (const fs::path& root : roots_to_search(chosen, major)) {
    for (const fs::path& folder : {root / "nvidia" / wheel / "lib", root / "lib64", root / "lib"}) {
      if (!is_readable(folder / file)) continue;
      std::error_code unreadable;
      for (const fs::directory_entry& entry : fs::directory_iterator(folder, unreadable)) {
        if (entry.path().filename().string().starts_with(companion_prefix)) SharedLibrary::open(entry.path());
      }
      if (auto library = SharedLibrary::open(folder / file)) return library;
    }
  }
  return chosen != nullptr ? std::nullopt : SharedLibrary::open(file);
}

}  // namespace tandem
