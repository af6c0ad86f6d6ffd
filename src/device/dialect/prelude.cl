// The dialect that every kernel is written in: OpenCL C 1.2 plus the names below, which also compile as CUDA.
// Tests for a vendor belong in this folder alone. docs/architecture.md has the rules.
//
// Types:      element (the program's dtype), real (float or double), i64, u32, u64.
// Sizes:      TD_GROUP_SIZE (256) and TD_TEAM_SIZE (32) come from the host, in runtime/runtime.h.
// Arithmetic: never contracted; a kernel fuses where it calls fma().

#ifdef __CUDACC__

typedef long long i64;
typedef unsigned int u32;
typedef unsigned long long u64;

#define TD_KERNEL(...) extern "C" __global__ __launch_bounds__(__VA_ARGS__)
// An argument for TD_KERNEL: `groups` groups must fit a compute unit, which caps a work-item's registers.
#define RESIDENT(group_size, groups) group_size, groups
#define TD_ALIGNED(bytes) __align__(bytes)
#define TD_FUNCTION static __device__ __forceinline__
#define TD_GLOBAL
#define TD_LOCAL
#define TD_RESTRICT __restrict__
// Declares local memory, at a kernel's outermost scope.
#define TD_SHARED __shared__
// Declares the one local array that may exceed 48 KiB. The launch must give its size as Grid::arena_bytes.
#define TD_ARENA(type, name, count) extern __shared__ __align__(16) type name[]
#define TD_UNROLL _Pragma("unroll")
#define TD_ROLLED _Pragma("unroll 1")
#define TD_TEAMS_PER_GROUP TD_CUDA_TEAMS_PER_GROUP
#define TD_ON_GPU 1

TD_FUNCTION int local_id() { return threadIdx.x; }
TD_FUNCTION i64 group_id() { return blockIdx.x; }
TD_FUNCTION i64 group_count() { return gridDim.x; }
TD_FUNCTION i64 global_id() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }
// Waits for the group, and makes its writes to local and global memory visible within it.
TD_FUNCTION void group_sync() { __syncthreads(); }
// Waits for the team, and makes its writes visible within it. The whole group must reach the call.
TD_FUNCTION void team_sync() { __syncwarp(); }
// A kernel that makes this call before it uses what others write may be launched while the previous one ends, which
// hides the gap between short kernels. Its pointers must not be TD_RESTRICT, or their loads may move above the wait.
TD_FUNCTION void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
// Lets such a kernel start at once. That pays only if it has loads to make before its wait.
TD_FUNCTION void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

TD_FUNCTION u32 float_bits(float x) { return __float_as_uint(x); }
TD_FUNCTION float float_from_bits(u32 bits) { return __uint_as_float(bits); }
TD_FUNCTION u32 popcount(u32 bits) { return __popc(bits); }
TD_FUNCTION u32 clz(u32 bits) { return __clz(bits); }
#define DOUBLE_HIGH_BITS(x) ((u32)__double2hiint(x))
#define atomic_add atomicAdd
#define atomic_min atomicMin

#else

#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

typedef long i64;
typedef uint u32;
typedef ulong u64;

#define TD_KERNEL(group_size) __kernel __attribute__((reqd_work_group_size(group_size, 1, 1)))
#define RESIDENT(group_size, groups) group_size
#define TD_ALIGNED(bytes) __attribute__((aligned(bytes)))
#define TD_FUNCTION static inline __attribute__((always_inline))
#define TD_GLOBAL __global
#define TD_LOCAL __local
#define TD_RESTRICT restrict
#define TD_SHARED __local
#define TD_ARENA(type, name, count) __local type name[count] __attribute__((aligned(16)))
// A GPU needs unrolled loops to keep arrays in registers. On a CPU they only multiply the compile time.
#if TD_ON_GPU
#define TD_UNROLL _Pragma("unroll")
#else
#define TD_UNROLL
#endif
#define TD_ROLLED _Pragma("unroll 1")
#define TD_TEAMS_PER_GROUP 1

TD_FUNCTION int local_id(void) { return (int)get_local_id(0); }
TD_FUNCTION i64 group_id(void) { return (i64)get_group_id(0); }
TD_FUNCTION i64 group_count(void) { return (i64)get_num_groups(0); }
TD_FUNCTION i64 global_id(void) { return (i64)get_global_id(0); }
TD_FUNCTION void group_sync(void) { barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); }
TD_FUNCTION void team_sync(void) { group_sync(); }
TD_FUNCTION void await_earlier_kernels(void) {}
TD_FUNCTION void admit_next_kernel(void) {}

TD_FUNCTION u32 float_bits(float x) { return as_uint(x); }
TD_FUNCTION float float_from_bits(u32 bits) { return as_float(bits); }
#define DOUBLE_HIGH_BITS(x) ((u32)(as_ulong(x) >> 32))

#endif

typedef TD_ELEMENT element;

#if TD_FLOAT64
typedef double real;
#define REAL_MAX 1.7976931348623157e308
#define REAL_MIN 2.2250738585072014e-308
TD_FUNCTION u32 high_bits(real x) { return DOUBLE_HIGH_BITS(x); }
#else
typedef float real;
#define REAL_MAX 3.40282347e38f
#define REAL_MIN 1.17549435e-38f
TD_FUNCTION u32 high_bits(real x) { return float_bits(x); }
#endif
#define REAL_INFINITY ((real)float_from_bits(0x7f800000u))
#define REAL_NAN ((real)float_from_bits(0x7fc00000u))

#define CEIL_DIV(count, unit) (((count) + (unit) - 1) / (unit))
#define ROUND_UP(count, unit) (CEIL_DIV(count, unit) * (unit))

TD_FUNCTION bool is_finite(real x) { return fabs(x) <= REAL_MAX; }
TD_FUNCTION i64 smaller(i64 a, i64 b) { return a < b ? a : b; }
