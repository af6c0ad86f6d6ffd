#pragma once

#include <filesystem>
#include <optional>

namespace tandem {

// The file, stream or device that the name of an output refers to.
struct OutputTarget {
  std::filesystem::path path;          // Absolute, with every link followed. The file need not exist.
  std::optional<int> descriptor = {};  // An open descriptor of this process, named as /dev/stdout or /dev/fd/3.
  bool is_special = false;             // A pipe, a device, or a descriptor of another process.

  // Output is appended to a stream. Any other target is replaced whole.
  bool is_stream() const { return descriptor || is_special; }
};

// Throws FileError if the name cannot be followed.
OutputTarget output_target(const std::filesystem::path& name);

}  // namespace tandem
