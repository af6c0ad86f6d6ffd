#pragma once

#include <cstdint>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace tandem {

// Sets whether this thread takes subnormal numbers for zero, until the end of the scope.
class SubnormalMode {
 public:
  explicit SubnormalMode(bool flushes) : wanted_(flushes ? saved_ | flush_bits : saved_ & ~flush_bits) {
    if (wanted_ != saved_) set_modes(wanted_);
  }
  SubnormalMode(const SubnormalMode&) = delete;
  SubnormalMode& operator=(const SubnormalMode&) = delete;
  ~SubnormalMode() {
    if (wanted_ != saved_) set_modes(saved_);
  }

 private:
#ifdef __x86_64__
  static constexpr unsigned flush_bits = 0x8040;
  static unsigned modes() { return _mm_getcsr(); }
  static void set_modes(unsigned modes) { _mm_setcsr(modes); }
#elif defined(__aarch64__)
  static constexpr unsigned flush_bits = 1U << 24;
  static unsigned modes() {
    std::uint64_t modes = 0;
    asm volatile("mrs %0, fpcr" : "=r"(modes));
    return static_cast<unsigned>(modes);
  }
  static void set_modes(unsigned modes) { asm volatile("msr fpcr, %0" : : "r"(std::uint64_t{modes})); }
#else
  static constexpr unsigned flush_bits = 0;
  static unsigned modes() { return 0; }
  static void set_modes(unsigned /*modes*/) {}
#endif

  unsigned saved_ = modes();
  unsigned wanted_;
};

}  // namespace tandem
