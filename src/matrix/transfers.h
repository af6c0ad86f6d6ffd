#pragma once

#include "device/gpu.h"
#include "device/profiled.h"
#include "matrix/access.h"

// Copies that overlap a GPU's kernels.

namespace tandem {

// The end of the work queued so far; null on the CPU, which queues nothing.
inline Event mark(const Device& device) { return device.is_cpu() ? nullptr : gpu_of(device).mark(); }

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

}  // namespace tandem
