// Words that work-items read and write at the same time. These order no other memory.
// It also compiles as C++, for matrix/item_kernels.h.

#if defined(__CUDACC__)

TD_FUNCTION u32 load_relaxed(u32* word) { return *(volatile u32*)word; }
TD_FUNCTION void store_relaxed(u32* word, u32 value) { *(volatile u32*)word = value; }
// Stores `value` if the word is `expected`, and returns what it was.
TD_FUNCTION u32 compare_and_swap(u32* word, u32 expected, u32 value) { return atomicCAS(word, expected, value); }

#elif defined(__cplusplus)

TD_FUNCTION u32 load_relaxed(u32* word) { return std::atomic_ref(*word).load(std::memory_order_relaxed); }
TD_FUNCTION void store_relaxed(u32* word, u32 value) { std::atomic_ref(*word).store(value, std::memory_order_relaxed); }
TD_FUNCTION u32 compare_and_swap(u32* word, u32 expected, u32 value) {
  std::atomic_ref(*word).compare_exchange_strong(expected, value, std::memory_order_relaxed);
  return expected;
}
TD_FUNCTION void atomic_min(u32* word, u32 value) {
  for (u32 seen = load_relaxed(word); value < seen;) seen = compare_and_swap(word, seen, value);
}

#else

// OpenCL C 1.2 has no atomic load or store. A GPU's aligned words are never torn, and its exchanges are slow.
#if TD_ON_GPU
TD_FUNCTION u32 load_relaxed(TD_GLOBAL u32* word) { return *(volatile TD_GLOBAL u32*)word; }
TD_FUNCTION void store_relaxed(TD_GLOBAL u32* word, u32 value) { *(volatile TD_GLOBAL u32*)word = value; }
#else
TD_FUNCTION u32 load_relaxed(TD_GLOBAL u32* word) { return atomic_or(word, 0u); }
TD_FUNCTION void store_relaxed(TD_GLOBAL u32* word, u32 value) { atomic_xchg(word, value); }
#endif
TD_FUNCTION u32 compare_and_swap(TD_GLOBAL u32* word, u32 expected, u32 value) {
  return atomic_cmpxchg(word, expected, value);
}

#endif

// An atomic_min() for a word that millions may try to lower. Nearly all of them then only read it.
TD_FUNCTION void lower_word(TD_GLOBAL u32* word, u32 value) {
  if (value < load_relaxed(word)) atomic_min(word, value);
}
