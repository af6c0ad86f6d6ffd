#include "matrix/matrix.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/dispatch.h"
#include "core/threads.h"
#include "device/device.h"
#include "device/profiled.h"

namespace tandem {
namespace {

void require_valid_shape(Index rows, Index cols) {
  Index size = 0;
  if (rows < 0 || cols < 0) fail<ShapeError>("a matrix cannot be {} x {}", rows, cols);
  if (__builtin_mul_overflow(rows, cols, &size) || size > std::numeric_limits<Index>::max() / 8) {
    fail<MemoryError>("a matrix of {} x {} is larger than any memory", rows, cols);
  }
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    constexpr auto lowest = static_cast<From>(std::numeric_limits<To>::min());
    const From rounded = std::nearbyint(value);
    if (rounded >= lowest && rounded < -lowest) return static_cast<To>(rounded);
  } else if constexpr (std::is_integral_v<To>) {
    if (std::in_range<To>(value)) return static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
  fail<DataError>("{} does not fit {}", value, to_string(dtype_of<To>));
}

// The matrices have equal sizes and do not overlap.
void copy_values(const Matrix& from, const Matrix& to) {
  if (from.device().is_cpu() != to.device().is_cpu()) return copy_after(nullptr, from, to);
  if (from.device() != to.device()) return copy_values(from.to(Device()), to);
  const Profiled profiled("copy", from.dtype(), to.device(), 2 * from.bytes());
  if (to.device().is_cpu()) return parallel_copy(host_bytes(to), host_bytes(from), from.bytes());
  gpu_of(to.device()).copy(device_pointer(to), device_pointer(from), from.bytes());
}

}  // namespace

Matrix::Matrix(Index rows, Index cols, Dtype dtype, const Device& device, std::string_view purpose)
    : rows_(rows), cols_(cols), dtype_(dtype) {
  require_valid_shape(rows, cols);
  require_precision(device, dtype);
  const Profiled profiled("allocate", dtype, device, bytes());
  buffer_ = std::make_shared<const Buffer>(device, bytes(), purpose);
}

Matrix Matrix::borrow(void* values, Index rows, Index cols, Dtype dtype, std::shared_ptr<const void> owner) {
  return borrow_on(Device(), values, rows, cols, dtype, std::move(owner));
}

Matrix Matrix::borrow_on(const Device& device, void* values, Index rows, Index cols, Dtype dtype,
                         std::shared_ptr<const void> owner) {
  require_valid_shape(rows, cols);
  if (reinterpret_cast<std::uintptr_t>(values) % size_of(dtype) != 0 || (values == nullptr && rows * cols > 0)) {
    fail<DataError>("Matrix::borrow: the address is null or not aligned for {}", to_string(dtype));
  }
  Matrix result;
  result.buffer_ = std::make_shared<const Buffer>(device, values, std::move(owner));
  result.rows_ = rows;
  result.cols_ = cols;
  result.dtype_ = dtype;
  return result;
}

const Device& Matrix::device() const {
  static const Device* const cpu = new Device;
  return buffer_ ? buffer_->device() : *cpu;
}

Matrix Matrix::view(Index first_value, Index rows, Index cols) const {
  Matrix result = *this;
  result.offset_ += first_value * size_of(dtype_);
  result.rows_ = rows;
  result.cols_ = cols;
  result.is_view_ = true;
  return result;
}

Matrix Matrix::row(Index index) const {
  if (index < 0 || index >= rows_) fail<ShapeError>("there is no row {} in a matrix of {} rows", index, rows_);
  return view(index * cols_, 1, cols_);
}

Matrix Matrix::slice(Index begin, Index end) const {
  if (begin < 0 || begin > end || end > rows_) {
    fail<ShapeError>("there are no rows {}:{} in a matrix of {} rows", begin, end, rows_);
  }
  return view(begin * cols_, end - begin, cols_);
}

Matrix Matrix::reshape(Index rows, Index cols) const {
  require_valid_shape(rows, cols);
  if (rows * cols != size()) fail<ShapeError>("{} values cannot be shaped as {} x {}", size(), rows, cols);
  return view(0, rows, cols);
}

Matrix Matrix::element(Index row, Index col) const {
  if (row < 0 || row >= rows_ || col < 0 || col >= cols_) {
    fail<ShapeError>("there is no element ({}, {}) in a matrix of {} x {}", row, col, rows_, cols_);
  }
  return view(row * cols_ + col, 1, 1);
}

void Matrix::generate(const std::function<double(Index, Index)>& f) const {
  const Matrix host = device().is_cpu() ? *this : Matrix(rows_, cols_, dtype_);
  with_element_type(dtype_, [&]<class T>() {
    T* next = host_data<T>(host);
    for (Index row = 0; row < rows_; ++row) {
      for (Index col = 0; col < cols_; ++col) *next++ = convert<T>(f(row, col));
    }
  });
  if (!device().is_cpu()) copy_from(host);
}

Matrix Matrix::create(std::optional<Index> rows, std::optional<Index> cols) const {
  return {rows.value_or(rows_), cols.value_or(cols_), dtype_, device()};
}

Matrix Matrix::clone() const {
  Matrix result = create();
  result.copy_from(*this);
  return result;
}

Matrix Matrix::to(const Device& device) const {
  // A handle with another budget or precision gets a copy, although the hardware is the same.
  if (&state_of(device) == &state_of(this->device())) return *this;
  Matrix result(rows_, cols_, dtype_, device);
  result.copy_from(*this);
  return result;
}

Matrix Matrix::to(Dtype dtype) const {
  if (dtype == dtype_) return *this;
  if (!device().is_cpu()) return to(Device()).to(dtype).to(device());
  Matrix result(rows_, cols_, dtype, device());
  const Profiled profiled("convert", dtype, device(), bytes() + result.bytes());
  with_element_type(dtype_, [&]<class From>() {
    with_element_type(dtype, [&]<class To>() {
      const From* from = host_data<From>(*this);
      parallel_blocks(size(), rows_per_task(1), [from, to = host_data<To>(result)](Index begin, Index end) {
        std::transform(from + begin, from + end, to + begin, convert<To, From>);
      });
    });
  });
  return result;
}

void Matrix::copy_from(const Matrix& source, const RowRange& range) const {
  if (source.dtype_ != dtype_) fail<DtypeError>("cannot copy {} into {}", describe(source), describe(*this));
  const Matrix from = source.slice(range.begin, range.end.value_or(source.rows_));
  if (source.cols_ != cols_ || range.at < 0 || range.at > rows_ - from.rows_) {
    fail<ShapeError>("cannot copy {} x {} values to row {} of a matrix of {} x {}", from.rows_, from.cols_, range.at,
                     rows_, cols_);
  }
  const Matrix to = slice(range.at, range.at + from.rows_);
  if (!to.empty()) copy_values(apart_from(from, to), to);
}

void* Matrix::host_address(Dtype expected) const {
  if (!device().is_cpu()) fail<DeviceError>("the values are on {}; copy them with to(Device())", to_string(device()));
  if (expected != dtype_) fail<DtypeError>("the values are {}, not {}", to_string(dtype_), to_string(expected));
  return host_bytes(*this);
}

bool overlap(const Matrix& a, const Matrix& b) {
  if (a.empty() || b.empty() || a.device() != b.device()) return false;
  if (a.device().info().kind == DeviceKind::opencl && buffer_of(a) != buffer_of(b)) return false;
  const auto start = [](const Matrix& m) { return reinterpret_cast<std::uintptr_t>(device_pointer(m).address()); };
  return start(a) < start(b) + b.bytes() && start(b) < start(a) + a.bytes();
}

void copy_after(const Event& event, const Matrix& from, const Matrix& to) {
  if (from.device().is_cpu() == to.device().is_cpu()) {
    to.copy_from(from);
  } else if (from.device().is_cpu()) {
    const Profiled profiled("upload", from.dtype(), to.device(), from.bytes());
    staging_of(to.device()).upload(device_pointer(to), host_bytes(from), from.bytes(), event);
  } else {
    const Profiled profiled("download", from.dtype(), from.device(), from.bytes());
    staging_of(from.device()).download(host_bytes(to), device_pointer(from), from.bytes(), event);
  }
}

std::string describe(const Matrix& matrix) {
  return fmt::format("{} {} x {} on {}", to_string(matrix.dtype()), matrix.rows(), matrix.cols(),
                     to_string(matrix.device()));
}

void require_like(const Matrix& matrix, Index rows, Index cols, const Matrix& like, std::string_view what) {
  if (matrix.rows() != rows || matrix.cols() != cols) {
    fail<ShapeError>("{} must be {} x {}, not {} x {}", what, rows, cols, matrix.rows(), matrix.cols());
  }
  if (matrix.dtype() != like.dtype()) {
    fail<DtypeError>("{} must be {}, not {}", what, to_string(like.dtype()), to_string(matrix.dtype()));
  }
  if (matrix.device() != like.device()) {
    fail<DeviceError>("{} must be on {}, not {}", what, to_string(like.device()), to_string(matrix.device()));
  }
}

}  // namespace tandem
