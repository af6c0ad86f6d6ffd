#include "core/parallel.h"

#include <atomic>
#include <cstring>
#include <exception>
#include <mutex>

#include "core/threads.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace tandem {
namespace {

#ifdef __x86_64__
constexpr unsigned flush_bits = 0x8040;
unsigned float_modes() { return _mm_getcsr(); }
void set_float_modes(unsigned modes) { _mm_setcsr(modes); }
#elif defined(__aarch64__)
constexpr unsigned flush_bits = 1U << 24;
unsigned float_modes() {
  std::uint64_t modes = 0;
  asm volatile("mrs %0, fpcr" : "=r"(modes));
  return static_cast<unsigned>(modes);
}
void set_float_modes(unsigned modes) { asm volatile("msr fpcr, %0" : : "r"(std::uint64_t{modes})); }
#else
constexpr unsigned flush_bits = 0;
unsigned float_modes() { return 0; }
void set_float_modes(unsigned /*modes*/) {}
#endif

// Any library built with -ffast-math turns on flush-to-zero for the process, which changes distances.
class HonourSubnormals {
 public:
  HonourSubnormals() {
    if ((saved_ & flush_bits) != 0) set_float_modes(saved_ & ~flush_bits);
  }
  HonourSubnormals(const HonourSubnormals&) = delete;
  HonourSubnormals& operator=(const HonourSubnormals&) = delete;
  ~HonourSubnormals() {
    if ((saved_ & flush_bits) != 0) set_float_modes(saved_);
  }

 private:
  unsigned saved_ = float_modes();
};

}  // namespace

void parallel_for(Index count, const std::function<void(Index)>& task) {
  if (count <= 1 || thread_limit() == 1) {
    const HonourSubnormals honour;
    for (Index i = 0; i < count; ++i) task(i);
    return;
  }

  std::mutex failure_mutex;
  std::exception_ptr failure;
  std::atomic<Index> first_failed = count;
  split_among_threads(count, [&](Index begin, Index end) {
    const HonourSubnormals honour;
    for (Index i = begin; i < end && i < first_failed; ++i) {
      try {
        task(i);
      } catch (...) {
        const std::scoped_lock lock(failure_mutex);
        if (i < first_failed) {
          first_failed = i;
          failure = std::current_exception();
        }
      }
    }
  });
  if (failure) std::rethrow_exception(failure);
}

void parallel_copy(void* to, const void* from, std::size_t bytes) {
  parallel_blocks(static_cast<Index>(bytes), 1 << 19, [&](Index begin, Index end) {
    std::memcpy(static_cast<char*>(to) + begin, static_cast<const char*>(from) + begin, end - begin);
  });
}

}  // namespace tandem
