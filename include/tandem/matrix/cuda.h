#pragma once

#include <cstdint>
#include <memory>

#include "tandem/matrix/matrix.h"

// Sharing memory with other CUDA libraries. Tandem uses each device's primary context, as they do.
// Each function throws DeviceError for a device of another kind.

namespace TANDEM_PUBLIC tandem {

// A matrix on CUDA memory, without a copy. Work that writes the memory must be ordered before cuda_stream(device).
// `owner` is released once Tandem's work on the memory has finished.
Matrix borrow_cuda(void* address, Index rows, Index cols, Dtype dtype, const Device& device,
                   std::shared_ptr<const void> owner = nullptr);

// The address of the matrix's values, which are ready for any stream. The pointer keeps the values alive, and
// releasing it waits for every stream that may still be using them.
std::shared_ptr<void> lend_cuda(const Matrix& matrix);

// The CUstream on which all of Tandem's kernels run.
std::uintptr_t cuda_stream(const Device& device);

}  // namespace TANDEM_PUBLIC tandem
