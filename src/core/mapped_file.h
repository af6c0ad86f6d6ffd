#pragma once

#include <sys/stat.h>

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <type_traits>

// Mapping lets a file be larger than memory, but what another program does to the file then shows in the mapping.
// So whoever reads mapped bytes checks the file afterwards, before handing over anything made from them.

namespace tandem {

// A regular file that is open for reading, with the size and the time of change that it had then.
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

  // Throws FileError unless all that has been read is what the file held when it was opened. It is a system call.
  void require_unchanged() const;
  // For every cell or task: it sees lost pages at once, and other changes within a tick of the clock.
  void require_recently_unchanged() const;
  bool has_lost_pages() const;

  struct Guard;

 private:
  InputFile file_;
  char* data_ = nullptr;
  Guard* guard_ = nullptr;
  mutable std::atomic<std::int64_t> checked_at_ = 0;
};

// The file in whose mapping `address` lies, or null. It lives as long as that memory does.
const MappedFile* mapping_at(const void* address);
// Does nothing for an address outside every mapping.
void require_unchanged_at(const void* address);

// Returns body(), with check() before and after it. The check's error replaces the body's, whose cause it would be.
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
