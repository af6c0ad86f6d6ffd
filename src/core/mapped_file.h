#pragma once

#include <sys/stat.h>

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

// Mapping lets a file be larger than memory, but another program's changes to the file then show in the mapping. So
// code that reads mapped bytes must check the file afterwards, before returning anything made from them.

namespace tandem {

// A regular file that is open for reading, with its size and modification time at the moment of opening.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  const std::string& name() const { return name_; }
  int descriptor() const { return descriptor_; }
  std::size_t size() const { return opened_.st_size; }

  // Copies all size() bytes.
  void read(char* to) const;
  // Throws FileError if the file has been written to. Renaming another file over it, or removing it, is harmless.
  void require_unchanged() const;

 private:
  [[noreturn]] void fail_for_change() const;

  std::string name_;
  int descriptor_;
  struct stat opened_{};
};

// A regular file's bytes, mapped for reading. Pages that the file loses read as zeros, and raise no SIGBUS.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {data_, file_.size()}; }

  // Throws FileError unless the bytes read so far are those that the file held when opened. It costs a system call.
  void require_unchanged() const;
  // A check cheap enough for every cell or task. It sees lost pages at once, and other changes within a clock tick.
  void require_recently_unchanged() const;
  bool has_lost_pages() const;

  struct Guard;

 private:
  InputFile file_;
  char* data_ = nullptr;
  Guard* guard_ = nullptr;
  mutable std::atomic<std::int64_t> checked_at_ = 0;
};

// The file in whose mapping `address` lies, or null. The MappedFile lives as long as the mapping does.
const MappedFile* mapping_at(const void* address);
// Checks the file in whose mapping `address` lies, if there is one.
void require_unchanged_at(const void* address);

// Memory backed by an unnamed file in `folder`, or in TMPDIR if `folder` is empty. The system may page the memory out,
// and removes the file when the last pointer goes.
std::shared_ptr<void> map_scratch_file(const std::filesystem::path& folder, std::size_t bytes);

// Returns body(), with check() before and after it. If both throw, the check's error wins, as the likely cause.
template <class Check, class Body>
auto while_unchanged(const Check& check, const Body& body) {
  const auto blaming_the_file = [&] {
    try {
      return body();
    } catch (...) {
      check();
      throw;
    }
  };
  check();
  if constexpr (std::is_void_v<decltype(body())>) {
    blaming_the_file();
    check();
  } else {
    auto result = blaming_the_file();
    check();
    return result;
  }
}

}  // namespace tandem
