// Functions that are good to about a millionth in float32, for work that is noisier than that. On CUDA each is an
// instruction or two without a branch, so that neighbouring calls overlap. Elsewhere, and in float64, they are exact.

#define TWO_PI ((real)6.283185307179586)

#if defined(__CUDACC__) && !TD_FLOAT64

TD_FUNCTION real quick_sigmoid(real x) { return __fdividef(1, 1 + __expf(-x)); }
// The hardware's error is small only within half a turn of zero.
TD_FUNCTION real quick_cosine_of_turns(real turns) { return __cosf(TWO_PI * (turns - rintf(turns))); }
TD_FUNCTION real quick_sine_of_turns(real turns) { return __sinf(TWO_PI * (turns - rintf(turns))); }

#else

TD_FUNCTION real quick_sigmoid(real x) { return 1 / (1 + exp(-x)); }
TD_FUNCTION real quick_cosine_of_turns(real turns) { return cospi(2 * turns); }
TD_FUNCTION real quick_sine_of_turns(real turns) { return sinpi(2 * turns); }

#endif
