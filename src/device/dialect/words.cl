// A real as two words, high_bits() and low_bits(). Reals that are not negative sort as these pairs do.
// A float has no low bits. It also compiles as C++, for matrix/item_kernels.h.

#if defined(__cplusplus) && !defined(__CUDACC__)
TD_FUNCTION u32 high_bits(float x) { return std::bit_cast<u32>(x); }
TD_FUNCTION u32 high_bits(double x) { return static_cast<u32>(std::bit_cast<u64>(x) >> 32); }
TD_FUNCTION u32 low_bits(float /*x*/) { return 0; }
TD_FUNCTION u32 low_bits(double x) { return static_cast<u32>(std::bit_cast<u64>(x)); }
TD_FUNCTION real real_from_words(u32 high, u32 low) {
  return static_cast<real>(sizeof(real) == 4 ? std::bit_cast<float>(high)
                                             : std::bit_cast<double>(u64{high} << 32 | low));
}
#elif !TD_FLOAT64
TD_FUNCTION u32 low_bits(real x) { return 0; }
TD_FUNCTION real real_from_words(u32 high, u32 low) { return float_from_bits(high); }
#elif defined(__CUDACC__)
TD_FUNCTION u32 low_bits(real x) { return (u32)__double2loint(x); }
TD_FUNCTION real real_from_words(u32 high, u32 low) { return __hiloint2double(high, low); }
#else
TD_FUNCTION u32 low_bits(real x) { return (u32)as_ulong(x); }
TD_FUNCTION real real_from_words(u32 high, u32 low) { return as_double((u64)high << 32 | low); }
#endif
