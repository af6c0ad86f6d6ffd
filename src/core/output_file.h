#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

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
