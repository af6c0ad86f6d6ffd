#include "device/cuda/cublas.h"

#include "core/arithmetic.h"
#include "core/dispatch.h"
#include "device/cuda/toolkit.h"

namespace tandem {
namespace {

template <class... Arguments>
void call(const SharedLibrary& library, const char* name, Arguments... arguments) {
  const int status = library.function<int(Arguments...)>(name)(arguments...);
  if (status != 0) fail<DeviceError>("cuBLAS failed in {} (error {})", name, status);
}

}  // namespace

std::optional<SharedLibrary> Cublas::find(int major) { return open_toolkit_library("cublas", major, "cublasLt"); }

Cublas::Cublas(SharedLibrary library, void* stream, Runtime& runtime) : library_(std::move(library)) {
  call(library_, "cublasCreate_v2", &handle_);
  call(library_, "cublasSetStream_v2", handle_, stream);
  // With a work space of ours cuBLAS never allocates, so its calls can be recorded and give the same bits.
  constexpr std::size_t workspace_bytes = 32 << 20;
  void* workspace = runtime.allocate(workspace_bytes);
  if (workspace == nullptr) {
    fail<MemoryError>("not enough memory for cuBLAS: it needs {}", describe_bytes(workspace_bytes));
  }
  call(library_, "cublasSetWorkspace_v2", handle_, workspace, workspace_bytes);
}

void Cublas::multiply(const Gemm<DevicePointer>& p, Dtype dtype, bool tf32) const {
  constexpr int default_math = 0;
  constexpr int tf32_math = 3;
  call(library_, "cublasSetMathMode", handle_, tf32 ? tf32_math : default_math);
  with_real_type(dtype, [&]<class T>() {
    const auto alpha = static_cast<T>(p.alpha);
    const auto beta = static_cast<T>(p.beta);
    // cuBLAS is column-major, so it computes the transpose: op(b)' * op(a)'.
    call(library_, dtype == Dtype::float32 ? "cublasSgemm_v2" : "cublasDgemm_v2", handle_, int{p.transpose_b},
         int{p.transpose_a}, narrow(p.cols), narrow(p.rows), narrow(p.depth), &alpha, p.b.address(), narrow(p.b_stride),
         p.a.address(), narrow(p.a_stride), &beta, p.c.address(), narrow(p.c_stride));
  });
}

}  // namespace tandem
