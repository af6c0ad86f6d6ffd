#pragma once

#include <filesystem>
#include <optional>

namespace tandem {

// What an output's name leads to.
struct OutputTarget {
  std::filesystem::path path;          // Absolute and with every link followed. It need not exist.
  std::optional<int> descriptor = {};  // One that this process has open, as /dev/stdout and /dev/fd/3 name them.
  bool is_special = false;             // A pipe, a device, or a descriptor of another process.

  // A stream is added to. Anything else is replaced whole.
  bool is_stream() const { return descriptor || is_special; }
};

// Throws FileError if the name cannot be followed.
OutputTarget output_target(const std::filesystem::path& name);

}  // namespace tandem
