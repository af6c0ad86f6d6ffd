#pragma once

#include "device/device.h"
#include "device/profiled.h"
#include "matrix/matrix.h"

// Copies that overlap a GPU's kernels.

namespace tandem {

// The end of the work queued so far; null on the CPU, which queues nothing.
inline Event mark(const Device& device) { return device.is_cpu() ? nullptr : gpu_of(device).mark(); }

// Waits for Tandem's work on the device and, with `others_too`, for that of other libraries. It never throws, so
// destructors can call it: a device that fails has no work left to wait for.
inline void finish_quietly(const Device& device, bool others_too = false) noexcept {
  try {
    device.synchronize();
    if (others_too) gpu_of(device).with_runtime([](Runtime& runtime) { runtime.wait_for_other_libraries(); });
  } catch (const std::exception&) {
    return;
  }
}

// A matrix in pinned host memory with the shape and dtype of `on_gpu`, for queue_copy().
inline Matrix pinned_like(const Matrix& on_gpu) {
  const std::shared_ptr<void> memory = gpu_of(on_gpu.device()).borrow_pinned(on_gpu.bytes());
  return Matrix::borrow(memory.get(), on_gpu.rows(), on_gpu.cols(), on_gpu.dtype(), memory);
}

// Queues a copy of `from` to the first rows of `to`, in order with the GPU's kernels. The host's matrix must be pinned.
inline void queue_copy(const Matrix& from, const Matrix& to) {
  const bool is_upload = from.device().is_cpu();
  const Device& device = is_upload ? to.device() : from.device();
  const Profiled profiled(is_upload ? "upload" : "download", from.dtype(), device, from.bytes());
  if (is_upload) return gpu_of(device).upload(Queue::compute, device_pointer(to), host_bytes(from), from.bytes());
  gpu_of(device).download(Queue::compute, host_bytes(to), device_pointer(from), from.bytes());
}

}  // namespace tandem
