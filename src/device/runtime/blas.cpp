#include "device/runtime/blas.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "core/arithmetic.h"
#include "core/threads.h"
#include "tandem/core/internal/library_folders.h"

namespace tandem {
namespace {

constexpr int row_major = 101;
constexpr int lower = 122;

int cblas_transpose(bool transposed) { return transposed ? 112 : 111; }

template <class T, class Function>
void call_syrk(Function* syrk, const HostGemm<T>& p) {
  syrk(row_major, lower, cblas_transpose(p.transpose_a), narrow(p.rows), narrow(p.depth), static_cast<T>(p.alpha), p.a,
       narrow(p.a_stride), static_cast<T>(p.beta), p.c, narrow(p.c_stride));
}

template <class T, class Function>
void call_gemm(Function* gemm, const HostGemm<T>& p) {
  gemm(row_major, cblas_transpose(p.transpose_a), cblas_transpose(p.transpose_b), narrow(p.rows), narrow(p.cols),
       narrow(p.depth), static_cast<T>(p.alpha), p.a, narrow(p.a_stride), p.b, narrow(p.b_stride),
       static_cast<T>(p.beta), p.c, narrow(p.c_stride));
}

// OpenBLAS maps 128 MiB for each of its threads and of ours, and retries for ever if that is refused.
bool has_room_for_buffers() {
  const auto is_limited = [](auto resource) {
    rlimit limit{};
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  };
  if (!is_limited(RLIMIT_AS) && !is_limited(RLIMIT_DATA)) return true;
  const std::size_t bytes = (std::size_t{320} << 20) * usable_cores();
  void* const trial = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return trial != MAP_FAILED && munmap(trial, bytes) == 0;
}

}  // namespace

Blas::Blas(const SharedLibrary& library, const std::string& prefix)
    : sgemm_(library.function<GemmFunction<float>>((prefix + "cblas_sgemm").c_str())),
      dgemm_(library.function<GemmFunction<double>>((prefix + "cblas_dgemm").c_str())),
      ssyrk_(library.function<SyrkFunction<float>>((prefix + "cblas_ssyrk").c_str())),
      dsyrk_(library.function<SyrkFunction<double>>((prefix + "cblas_dsyrk").c_str())),
      get_threads_(library.function<int()>((prefix + "openblas_get_num_threads").c_str())),
      set_threads_(library.function<void(int)>((prefix + "openblas_set_num_threads").c_str())) {}

Blas* Blas::find() {
  if (!has_room_for_buffers()) return nullptr;
  static Blas* const blas = []() -> Blas* {
    for (const std::filesystem::path& folder : library_folders()) {
      if (const auto library = SharedLibrary::open(folder / "libscipy_openblas.so")) {
        return new Blas(*library, "scipy_");
      }
    }
    const auto library = SharedLibrary::open("libopenblas.so.0");
    return library ? new Blas(*library, "") : nullptr;
  }();
  return blas;
}

Blas::SingleThreaded::SingleThreaded(Blas* blas) : blas_(blas) {
  if (blas_ == nullptr) return;
  const std::scoped_lock lock(blas_->mutex_);
  if (blas_->users_++ > 0) return;
  blas_->saved_threads_ = blas_->get_threads_();
  blas_->set_threads_(1);
}

Blas::SingleThreaded::~SingleThreaded() {
  if (blas_ == nullptr) return;
  const std::scoped_lock lock(blas_->mutex_);
  if (--blas_->users_ == 0) blas_->set_threads_(blas_->saved_threads_);
}

void Blas::multiply(const HostGemm<float>& product) const { call_gemm(sgemm_, product); }
void Blas::multiply(const HostGemm<double>& product) const { call_gemm(dgemm_, product); }
void Blas::multiply_lower(const HostGemm<float>& product) const { call_syrk(ssyrk_, product); }
void Blas::multiply_lower(const HostGemm<double>& product) const { call_syrk(dsyrk_, product); }

}  // namespace tandem
