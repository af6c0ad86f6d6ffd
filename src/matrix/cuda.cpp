#include "tandem/matrix/cuda.h"

#include "device/gpu.h"
#include "matrix/access.h"

namespace tandem {
namespace {

Gpu& cuda_of(const Device& device) {
  if (device.info().kind != DeviceKind::cuda) {
    fail<DeviceError>("only CUDA memory can be shared with other libraries, not that of {}", to_string(device));
  }
  return gpu_of(device);
}

// For deleters, which must not throw. A device that fails here has no work left to wait for.
void finish_quietly(Gpu& gpu, bool every_stream) noexcept {
  try {
    every_stream ? gpu.with_runtime([](Runtime& runtime) { runtime.wait_for_other_libraries(); }) : gpu.synchronize();
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace

Matrix borrow_cuda(void* address, Index rows, Index cols, Dtype dtype, const Device& device,
                   std::shared_ptr<const void> owner) {
  const auto wait = [&gpu = cuda_of(device), owner = std::move(owner)](const void*) { finish_quietly(gpu, false); };
  return Matrix::borrow_on(device, address, rows, cols, dtype, std::shared_ptr<const void>(address, wait));
}

std::shared_ptr<void> lend_cuda(const Matrix& matrix) {
  Gpu& gpu = cuda_of(matrix.device());
  gpu.synchronize();
  const DevicePointer pointer = device_pointer(matrix);
  return {static_cast<std::byte*>(pointer.allocation) + pointer.offset,
          [&gpu, matrix](void*) { finish_quietly(gpu, true); }};
}

std::uintptr_t cuda_stream(const Device& device) {
  return cuda_of(device).with_runtime([](Runtime& runtime) { return runtime.native_stream(); });
}

}  // namespace tandem
