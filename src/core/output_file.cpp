#include "tandem/core/internal/output_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <utility>

#include "core/fail.h"
#include "core/mapped_file.h"
#include "tandem/core/internal/numbers.h"

namespace tandem {
namespace {

namespace fs = std::filesystem;

bool lists_descriptors(const fs::path& folder) {
  struct statfs system{};
  return folder.filename() == "fd" && statfs(folder.c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

// Links are followed one at a time: the last may dangle, and one in /proc/PID/fd stands for an open file, not a path.
OutputTarget follow_links(fs::path path) {
  const bool is_special = fs::is_other(path);  // It throws for a loop of links.
  for (path = fs::absolute(path);; path = path.parent_path() / fs::read_symlink(path)) {
    const fs::path folder = fs::canonical(path.parent_path());
    path = folder / path.filename();
    if (lists_descriptors(folder)) {
      const bool is_own = folder.native().starts_with((fs::canonical("/proc/self") / "").native());
      if (is_own && fs::is_symlink(path)) return {path, parse_integer<int>(path.filename().native())};
      return {.path = path, .is_special = true};
    }
    if (!fs::is_symlink(path)) return {.path = path, .is_special = is_special};
  }
}

// Copies the owner and permissions as far as this user may. Permissions for one group never go to another group.
void copy_owner_and_rights(const fs::path& from, const struct stat& status, int to) {
  const bool keeps_group = fchown(to, status.st_uid, status.st_gid) == 0 || fchown(to, -1, status.st_gid) == 0;
  const mode_t mode = status.st_mode & 0777;
  fchmod(to, keeps_group ? mode : (mode & 0707) | (mode & 07) << 3);

  constexpr const char* access_list = "system.posix_acl_access";
  std::string entries(1 << 16, '\0');
  const ssize_t size = getxattr(from.c_str(), access_list, entries.data(), entries.size());
  if (size > 0 && keeps_group) fsetxattr(to, access_list, entries.data(), size, 0);
}

}  // namespace

OutputTarget output_target(const fs::path& name) {
  try {
    return follow_links(name);
  } catch (const fs::filesystem_error& error) {
    fail<FileError>("cannot write {}: {}", name.string(), error.code().message());
  }
}

OutputFile::OutputFile(const fs::path& path) : name_(path.string()) {
  const OutputTarget target = output_target(path);
  destination_ = target.path;
  if (target.descriptor) {
    open_descriptor(*target.descriptor);
  } else if (target.is_special) {
    descriptor_ = open(destination_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  } else {
    open_replacement();
  }
  if (descriptor_ < 0) fail_to_write();
}

// Opening /dev/stdout anew would start from the file's first byte, and fails for a socket.
void OutputFile::open_descriptor(int number) {
  if ((fcntl(number, F_GETFL) & O_ACCMODE) == O_RDONLY) {
    fail<FileError>("cannot write {}: it is open only for reading", name_);
  }
  if (number == STDOUT_FILENO) std::fflush(stdout);
  descriptor_ = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

void OutputFile::open_replacement() {
  struct stat existing{};
  const bool exists = stat(destination_.c_str(), &existing) == 0;
  if (exists && S_ISDIR(existing.st_mode)) fail<FileError>("cannot write {}: Is a directory", name_);
  // Renaming asks only for rights to the folder, and the system lets root write anything.
  if (exists && ((existing.st_mode & 0222) == 0 || faccessat(AT_FDCWD, destination_.c_str(), W_OK, AT_EACCESS) != 0)) {
    fail<FileError>("cannot write {}: it is read-only; choose another name, or make it writable", name_);
  }
  open_temporary();
  if (descriptor_ < 0 && exists && errno == EACCES) {
    fail<FileError>("cannot write {}: a new file takes its place, and the folder {} is read-only; choose another",
                    name_, destination_.parent_path().string());
  }
  if (descriptor_ >= 0 && exists) copy_owner_and_rights(destination_, existing, descriptor_);
}

fs::path OutputFile::unused_name() const {
  return destination_.parent_path() / fmt::format(".tandem-{}-{:08x}.tmp", getpid(), std::random_device{}());
}

// Prefers a file without a name, which vanishes even if the process is killed. NFS, among others, has none.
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
    if (written < 0 && errno == EAGAIN) {  // A descriptor that was inherited may be non-blocking.
      pollfd room{.fd = descriptor_, .events = POLLOUT};
      poll(&room, 1, -1);
    } else if (written < 0 && errno != EINTR) {
      fail_to_write();
    }
    if (written > 0) bytes.remove_prefix(written);
  }
}

bool OutputFile::is_terminal() const { return isatty(descriptor_) != 0; }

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
  if (temporary_.empty()) return;
  if (rename(temporary_.c_str(), destination_.c_str()) == 0) return temporary_.clear();
  if (errno != EBUSY && errno != EPERM) fail_to_write();
  overwrite_destination();
}

// For a file that may be written but not replaced: one mounted into a container, or another user's in a sticky folder.
void OutputFile::overwrite_destination() {
  const MappedFile content(temporary_);
  const off_t size = std::ssize(content.bytes());
  descriptor_ = open(destination_.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor_ < 0) fail_to_write();
  // Reserving the space first means that a full disk leaves the old content whole.
  if (size > 0 && fallocate(descriptor_, FALLOC_FL_KEEP_SIZE, 0, size) != 0 && errno != EOPNOTSUPP) fail_to_write();
  write(content.bytes());
  if (ftruncate(descriptor_, size) != 0 || fsync(descriptor_) != 0) fail_to_write();
}

void OutputFile::fail_to_write() const { fail<FileError>("cannot write {}: {}", name_, system_error_text()); }

}  // namespace tandem
