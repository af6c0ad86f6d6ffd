#pragma once

#include "device/launch.h"
#include "device/profiled.h"
#include "matrix/matrix.h"

// Copies that overlap a GPU's kernels.

namespace tandem {

// The end of the work queued so far; null on the CPU, which queues nothing.
inline Event mark(const Device& device) { return device.is_cpu() ? nullptr : gpu_of(device).mark(); }

// Waits for our work, or for that of other libraries too. It is for destructors, which must not throw: a device that
// fails here has no work left to wait for.
inline void finish_quietly(const Device& device, bool others_too = false) noexcept {
  try {
    device.synchronize();
    if (others_too) gpu_of(device).with_runtime([](Runtime& runtime) { runtime.wait_for_other_libraries(); });
  } catch (const std::exception&) {
    return;
  }
}

// Copies `from` to the first rows of `to`. Between the host and a GPU it waits only for `event`, not for later kernels.
inline void copy_after(const Event& event, const Matrix& from, const Matrix& to) {
  if (from.device().is_cpu() == to.device().is_cpu()) {
    to.copy_from(from);
  } else if (from.device().is_cpu()) {
    const Profiled profiled("upload", from.dtype(), to.device(), from.bytes());
    gpu_of(to.device()).upload(device_pointer(to), host_bytes(from), from.bytes(), event);
  } else {
    const Profiled profiled("download", from.dtype(), from.device(), from.bytes());
    gpu_of(from.device()).download(host_bytes(to), device_pointer(from), from.bytes(), event);
  }
}

// A matrix on the host that queue_copy() can take.
inline Matrix pinned_like(const Matrix& on_gpu) {
  const std::shared_ptr<void> memory = gpu_of(on_gpu.device()).borrow_pinned(on_gpu.bytes());
  return Matrix::borrow(memory.get(), on_gpu.rows(), on_gpu.cols(), on_gpu.dtype(), memory);
}

// Copies `from` to the first rows of `to`, in order with the GPU's kernels and without waiting. One of them is pinned.
inline void queue_copy(const Matrix& from, const Matrix& to) {
  const bool is_upload = from.device().is_cpu();
  const Device& device = is_upload ? to.device() : from.device();
  const Profiled profiled(is_upload ? "upload" : "download", from.dtype(), device, from.bytes());
  gpu_of(device).with_runtime([&](Runtime& runtime) {
    is_upload ? runtime.upload(Queue::compute, device_pointer(to), host_bytes(from), from.bytes())
              : runtime.download(Queue::compute, host_bytes(to), device_pointer(from), from.bytes());
  });
}

}  // namespace tandem
