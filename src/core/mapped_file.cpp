#include "core/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>

#include "core/fail.h"

namespace tandem {

// Tells the SIGBUS handler where a mapping lies. The handler may take no lock, so guards form a list that only grows,
// and are reused.
struct MappedFile::Guard {
  std::atomic<const MappedFile*> file = nullptr;
  std::atomic<char*> begin = nullptr, end = nullptr;
  std::atomic<bool> has_lost_pages = false;
  Guard* next = nullptr;
};

namespace {

std::atomic<MappedFile::Guard*> guards = nullptr;
std::atomic<std::size_t> page_bytes = 0;
struct sigaction displaced_action;

MappedFile::Guard* take_guard(const MappedFile* file) {
  for (MappedFile::Guard* guard = guards; guard != nullptr; guard = guard->next) {
    if (const MappedFile* none = nullptr; guard->file.compare_exchange_strong(none, file)) return guard;
  }
  auto* const guard = new MappedFile::Guard{.file = file, .next = guards};
  while (!guards.compare_exchange_weak(guard->next, guard)) {
  }
  return guard;
}

MappedFile::Guard* guard_at(const void* address) {
  for (MappedFile::Guard* guard = guards; guard != nullptr; guard = guard->next) {
    // The second look at `begin` passes over a guard that went to another file meanwhile.
    const char* const begin = guard->begin;
    if (begin != nullptr && address >= begin && address < guard->end && guard->begin == begin) return guard;
  }
  return nullptr;
}

bool put_zeros_from(const char* address) {
  MappedFile::Guard* const guard = guard_at(address);
  if (guard == nullptr) return false;
  guard->has_lost_pages = true;
  char* const page = guard->begin + (address - guard->begin) / page_bytes * page_bytes;
  return mmap(page, guard->end - page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

void on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  const int saved_errno = errno;
  const bool is_fault = info->si_code > 0;
  if (!is_fault || !put_zeros_from(static_cast<const char*>(info->si_addr))) {
    // The signal belongs to the displaced handler, so restore that handler; a fault then recurs on returning. If that
    // handler passes the signal back here, the default action follows instead of an endless loop.
    sigaction(signal, &displaced_action, nullptr);
    displaced_action = {};
    if (!is_fault) raise(signal);
  }
  errno = saved_errno;
}

// Python's faulthandler, MPI and OpenCL compilers install their handlers at any time, and take SIGBUS for fatal.
void handle_bus_errors() {
  struct sigaction current{};
  if (sigaction(SIGBUS, nullptr, &current) != 0 || current.sa_sigaction == on_bus_error) return;
  page_bytes = getpagesize();
  struct sigaction own{};
  own.sa_sigaction = on_bus_error;
  own.sa_flags = SA_SIGINFO | SA_ONSTACK;
  if (sigaction(SIGBUS, &own, &current) == 0 && current.sa_sigaction != on_bus_error) displaced_action = current;
}

}  // namespace

InputFile::InputFile(const std::filesystem::path& path)
    : name_(path.string()), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ >= 0 && fstat(descriptor_, &opened_) == 0) return;
  const std::string reason = system_error_text();
  if (descriptor_ >= 0) close(descriptor_);
  fail<FileError>("cannot open {}: {}", name_, reason);
}

InputFile::~InputFile() { close(descriptor_); }

void InputFile::read(char* to) const {
  for (std::size_t done = 0; done < size();) {
    const ssize_t count = pread(descriptor_, to + done, size() - done, static_cast<off_t>(done));
    if (count == 0) fail_for_change();
    if (count < 0 && errno != EINTR) fail<FileError>("cannot read {}: {}", name_, system_error_text());
    if (count > 0) done += count;
  }
  require_unchanged();
}

void InputFile::require_unchanged() const {
  struct stat now{};
  if (fstat(descriptor_, &now) != 0) fail<FileError>("cannot read {}: {}", name_, system_error_text());
  if (now.st_size != opened_.st_size || now.st_mtim.tv_sec != opened_.st_mtim.tv_sec ||
      now.st_mtim.tv_nsec != opened_.st_mtim.tv_nsec) {
    fail_for_change();
  }
}

void InputFile::fail_for_change() const {
  fail<FileError>("{} was changed or cut short while in use; open it again, and replace such a file with mv, not cp",
                  name_);
}

MappedFile::MappedFile(const std::filesystem::path& path) : file_(path) {
  if (file_.size() == 0) return;
  handle_bus_errors();
  guard_ = take_guard(this);
  void* const mapping = mmap(nullptr, file_.size(), PROT_READ, MAP_PRIVATE, file_.descriptor(), 0);
  if (mapping == MAP_FAILED) {
    guard_->file = nullptr;
    fail<FileError>("cannot read {}: {}", file_.name(), system_error_text());
  }
  data_ = static_cast<char*>(mapping);
  guard_->has_lost_pages = false;
  guard_->end = data_ + file_.size();
  guard_->begin = data_;
}

MappedFile::~MappedFile() {
  if (data_ == nullptr) return;
  guard_->begin = nullptr;
  guard_->file = nullptr;
  munmap(data_, file_.size());
}

bool MappedFile::has_lost_pages() const { return guard_ != nullptr && guard_->has_lost_pages; }

void MappedFile::require_unchanged() const {
  handle_bus_errors();
  file_.require_unchanged();
  if (has_lost_pages()) {
    fail<FileError>("cannot read {}: a part of it was lost while in use, as when a disk or a server fails",
                    file_.name());
  }
}

void MappedFile::require_recently_unchanged() const {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  const std::int64_t tick = time.tv_sec * 1'000'000'000 + time.tv_nsec;
  if (tick == checked_at_ && !has_lost_pages()) return;
  require_unchanged();
  checked_at_ = tick;
}

const MappedFile* mapping_at(const void* address) {
  const MappedFile::Guard* const guard = guard_at(address);
  return guard != nullptr ? guard->file.load() : nullptr;
}

void require_unchanged_at(const void* address) {
  if (const MappedFile* const file = mapping_at(address)) file->require_unchanged();
}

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
