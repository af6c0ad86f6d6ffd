#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "core/mapped_file.h"

namespace tandem {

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
  // Brings the bytes to the disk, after which commit() needs no room for them.
  void sync();
  void commit();

  const std::string& name() const { return name_; }
  bool is_terminal() const;
  // Where the bytes can be read until commit(). Empty when writing directly.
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
  std::filesystem::path temporary_;  // The name that it has meanwhile, if any.
  int descriptor_ = -1;
};

// Memory that lies in a file without a name, which the system may page out and removes with the last pointer.
// An empty `folder` means the one for temporary files.
std::shared_ptr<void> map_scratch_file(const std::filesystem::path& folder, std::size_t bytes);

// The description of errno.
std::string system_error_text();

}  // namespace tandem
