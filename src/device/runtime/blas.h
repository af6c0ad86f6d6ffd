#pragma once

#include <mutex>

#include "core/shared_library.h"
#include "device/runtime/gemm.h"

namespace tandem {

// OpenBLAS, opened on first use.
class Blas {
 public:
  // Null if OpenBLAS is not installed, or while a limit on virtual memory leaves it no room.
  static Blas* find();

  // Holds OpenBLAS to one thread within its scope, because its rounding depends on its thread count. Other code in the
  // process may share the library, so the count is restored when the last such scope ends.
  class SingleThreaded {
   public:
    explicit SingleThreaded(Blas* blas);
    SingleThreaded(const SingleThreaded&) = delete;
    SingleThreaded& operator=(const SingleThreaded&) = delete;
    ~SingleThreaded();

   private:
    Blas* blas_;
  };

  // Sizes and strides must fit an int.
  void multiply(const HostGemm<float>& product) const;
  void multiply(const HostGemm<double>& product) const;
  // Computes only the lower triangle (SYRK) of a product whose b is a's transpose.
  void multiply_lower(const HostGemm<float>& product) const;
  void multiply_lower(const HostGemm<double>& product) const;

 private:
  template <class T>
  using GemmFunction = void(int, int, int, int, int, int, T, const T*, int, const T*, int, T, T*, int);
  template <class T>
  using SyrkFunction = void(int, int, int, int, int, T, const T*, int, T, T*, int);

  Blas(const SharedLibrary& library, const std::string& prefix);

  GemmFunction<float>* sgemm_;
  GemmFunction<double>* dgemm_;
  SyrkFunction<float>* ssyrk_;
  SyrkFunction<double>* dsyrk_;
  int (*get_threads_)();
  void (*set_threads_)(int);
  std::mutex mutex_;
  int users_ = 0;
  int saved_threads_ = 1;
};

}  // namespace tandem
