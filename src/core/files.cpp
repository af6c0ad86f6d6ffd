#include "core/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "core/fail.h"

namespace tandem {

namespace fs = std::filesystem;

std::string system_error_text() { return std::generic_category().message(errno); }

MappedFile::MappedFile(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail<FileError>("cannot open {}: {}", path.string(), system_error_text());
  struct stat status{};
  void* mapping = fstat(descriptor, &status) == 0 ? nullptr : MAP_FAILED;
  if (status.st_size > 0) {
    mapping = mmap(nullptr, status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor, 0);
  }
  const std::string reason = mapping == MAP_FAILED ? system_error_text() : "";
  close(descriptor);
  if (mapping == MAP_FAILED) fail<FileError>("cannot read {}: {}", path.string(), reason);
  data_ = static_cast<char*>(mapping);
  size_ = status.st_size;
}

MappedFile::~MappedFile() {
  if (data_ != nullptr) munmap(data_, size_);
}

OutputFile::OutputFile(const fs::path& path) : name_(path.string()) {
  struct stat existing{};
  const bool exists = stat(path.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    descriptor_ = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    destination_ = exists ? fs::canonical(path) : path;  // Replace a link's target, not the link.
    open_temporary();
    if (exists && descriptor_ >= 0) fchmod(descriptor_, existing.st_mode & 0777);
  }
  if (descriptor_ < 0) fail_to_write();
}

fs::path OutputFile::unused_name() const {
  return destination_.parent_path() / fmt::format(".tandem-{}-{:08x}.tmp", getpid(), std::random_device{}());
}

// A file without a name vanishes even if the process is killed. NFS and some other file systems have none.
void OutputFile::open_temporary() {
  if (access("/proc/self/fd", F_OK) == 0) {
    descriptor_ = open((destination_.parent_path() / ".").c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
    readable_ = fmt::format("/proc/self/fd/{}", descriptor_);
  }
  if (descriptor_ >= 0) return;
  readable_ = temporary_ = unused_name();
  descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_to_write();
    if (written > 0) bytes.remove_prefix(written);
  }
}

void OutputFile::seek(std::int64_t offset) {
  if (lseek(descriptor_, offset, SEEK_SET) < 0) fail_to_write();
}

void OutputFile::sync() {
  if (!readable_.empty() && fsync(descriptor_) != 0) fail_to_write();
}

void OutputFile::commit() {
  sync();
  if (readable_ != temporary_) {  // Only renaming can replace a file.
    temporary_ = unused_name();
    if (linkat(AT_FDCWD, readable_.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) fail_to_write();
  }
  if (close(std::exchange(descriptor_, -1)) != 0) fail_to_write();
  if (!temporary_.empty() && rename(temporary_.c_str(), destination_.c_str()) != 0) fail_to_write();
  temporary_.clear();
}

void OutputFile::fail_to_write() const { fail<FileError>("cannot write {}: {}", name_, system_error_text()); }

std::shared_ptr<void> map_scratch_file(const std::filesystem::path& folder, std::size_t bytes) {
  const char* temporary = std::getenv("TMPDIR");
  const std::filesystem::path chosen = !folder.empty()                           ? folder
                                       : temporary != nullptr && *temporary != 0 ? temporary
                                                                                 : "/tmp";
  std::string name = chosen / "tandem-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  void* memory = MAP_FAILED;
  if (descriptor >= 0) {
    unlink(name.c_str());
    // Reserving the space makes a full disk an error here rather than a signal later.
    errno = posix_fallocate(descriptor, 0, static_cast<off_t>(bytes));
    if (errno == 0) memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close(descriptor);
  }
  if (memory == MAP_FAILED) {
    fail<FileError>("cannot keep {} in {}: {}; set TMPDIR to a folder with room", describe_bytes(bytes),
                    chosen.string(), system_error_text());
  }
  return {memory, [bytes](void* address) { munmap(address, bytes); }};
}

}  // namespace tandem
