#include "tandem/matrix/cuda.h"

#include "matrix/transfers.h"

namespace tandem {
namespace {

Gpu& cuda_of(const Device& device) {
  if (device.info().kind != DeviceKind::cuda) {
    fail<DeviceError>("only CUDA memory can be shared with other libraries, not that of {}", to_string(device));
  }
  return gpu_of(device);
}

}  // namespace

Matrix borrow_cuda(void* address, Index rows, Index cols, Dtype dtype, const Device& device,
                   std::shared_ptr<const void> owner) {
  cuda_of(device);
  const auto wait = [device, owner = std::move(owner)](const void*) { finish_quietly(device); };
  return Matrix::borrow_on(device, address, rows, cols, dtype, std::shared_ptr<const void>(address, wait));
}

std::shared_ptr<void> lend_cuda(const Matrix& matrix) {
  cuda_of(matrix.device()).synchronize();
  return {device_pointer(matrix).address(), [matrix](void*) { finish_quietly(matrix.device(), true); }};
}

std::uintptr_t cuda_stream(const Device& device) {
  return cuda_of(device).with_runtime([](Runtime& runtime) { return runtime.native_stream(); });
}

}  // namespace tandem
