#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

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

// A file that appears under its name whole, on commit(), or not at all.
// A pipe, a device or an open descriptor, such as /dev/stdout, is written directly, after whatever it holds.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  void seek(std::int64_t offset);
  // Flushes the bytes to the disk, so that commit() cannot fail for lack of room.
  void sync();
  void commit();

  const std::string& name() const { return name_; }
  bool is_terminal() const;
  // The path at which the bytes can be read until commit(). Empty for a stream.
  const std::filesystem::path& temporary_path() const { return readable_; }

 private:
  void open_descriptor(int number);
  void open_replacement();
  void open_temporary();
  void overwrite_destination();
  std::filesystem::path unused_name() const;
  [[noreturn]] void fail_to_write() const;

  std::string name_;
  std::filesystem::path destination_;
  std::filesystem::path readable_;
  std::filesystem::path temporary_;  // The file's name until commit(), if it has one.
  int descriptor_ = -1;
};

}  // namespace tandem
