#pragma once

// The library's own access to a matrix's memory, and its checks of operands.

#include <string>

#include "core/fail.h"
#include "device/buffer.h"
#include "device/runtime/runtime.h"
#include "tandem/matrix/matrix.h"

namespace tandem {

// Null for an empty matrix, which is how a kernel is told to leave an optional argument out.
inline DevicePointer device_pointer(const Matrix& matrix) {
  if (matrix.empty()) return {};
  return {buffer_of(matrix)->allocation(), byte_offset_of(matrix)};
}

// The values of a matrix on the CPU, or null if it is empty.
inline std::byte* host_bytes(const Matrix& matrix) { return device_pointer(matrix).address(); }

template <class T>
T* host_data(const Matrix& matrix) {
  return reinterpret_cast<T*>(host_bytes(matrix));
}

// A view of rows x cols values, from value `first` on in row-major order.
inline Matrix window(const Matrix& matrix, Index first, Index rows, Index cols) {
  return matrix.reshape(matrix.size(), 1).slice(first, first + rows * cols).reshape(rows, cols);
}

// The matrix itself if it is on the CPU, whatever its budget, and otherwise a copy there.
inline Matrix on_host(const Matrix& matrix) { return matrix.device().is_cpu() ? matrix : matrix.to(Device()); }

// Whether two matrices share any memory.
bool overlap(const Matrix& a, const Matrix& b);

// `input`, or a copy of it if writing `out` would change it.
inline Matrix apart_from(const Matrix& input, const Matrix& out) { return overlap(input, out) ? input.clone() : input; }

// Copies `from` to the first rows of `to`. Between the host and a GPU, the copy waits only for `event`, if one is
// given, and so overlaps the kernels queued since.
void copy_after(const Event& event, const Matrix& from, const Matrix& to);

// A matrix for a message, such as "float32 2 x 3 on cuda:0".
std::string describe(const Matrix& matrix);

// Throws unless `matrix` is rows x cols with the dtype and device of `like`. `what` names it, as in "add: b".
void require_like(const Matrix& matrix, Index rows, Index cols, const Matrix& like, std::string_view what);

}  // namespace tandem
