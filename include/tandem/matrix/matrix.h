#pragma once

#include <algorithm>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tandem/core/types.h"
#include "tandem/device/device.h"

namespace tandem {
class Buffer;
}

namespace TANDEM_PUBLIC tandem {

// Rows [begin, end) of a source, which land at row `at` of a destination.
struct RowRange {
  Index begin = 0;
  std::optional<Index> end = {};  // The source's row count if omitted.
  Index at = 0;
};

// The options of the matrix product, multiply(), as in BLAS's GEMM.
struct ProductOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  double alpha = 1;
  double beta = 0;  // At 0, the output is not read.
};

// A dense row-major matrix on any device. It is a handle: copies and views share the values and keep them
// alive. As with std::span, a const handle can still change its values.
class Matrix {
 public:
  Matrix() = default;
  // A matrix of undefined values. `purpose` names it in the MemoryError if memory runs out.
  Matrix(Index rows, Index cols, Dtype dtype = Dtype::float32, const Device& device = {},
         std::string_view purpose = "a matrix");

  // A copy of `values`, on the CPU.
  template <Element T>
  Matrix(Index rows, Index cols, const std::vector<T>& values)
      : Matrix(borrow(const_cast<T*>(values.data()), 1, std::ssize(values), dtype_of<T>).reshape(rows, cols).clone()) {}

  // A matrix on host memory, without a copy. The memory must be aligned for its type, and must outlive the matrix
  // unless `owner` keeps it alive.
  static Matrix borrow(void* values, Index rows, Index cols, Dtype dtype, std::shared_ptr<const void> owner = nullptr);

  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  Index size() const { return rows_ * cols_; }
  bool empty() const { return size() == 0; }
  std::size_t bytes() const { return size() * size_of(dtype_); }
  Dtype dtype() const { return dtype_; }
  const Device& device() const;
  // The number of handles on the storage.
  long use_count() const { return buffer_.use_count(); }

  // Views of a row, of rows [begin, end), and of all values in another shape. Writing to a view changes this matrix.
  Matrix row(Index index) const;
  Matrix slice(Index begin, Index end) const;
  Matrix reshape(Index rows, Index cols) const;
  bool is_view() const { return is_view_; }

  // Reads or writes one value, on any device. On a GPU each call is a transfer.
  template <Element T = double>
  T at(Index row, Index col) const {
    return element(row, col).to_vector<T>().front();
  }
  template <Element T>
  void set(Index row, Index col, T value) const {
    element(row, col).copy_from(borrow(&value, 1, 1, dtype_of<T>).to(dtype_));
  }

  // Sets each value to f(row, col), called in row-major order.
  void generate(const std::function<double(Index, Index)>& f) const;

  // A new matrix of undefined values, with this one's dtype, device and, where omitted, sizes.
  Matrix create(std::optional<Index> rows = {}, std::optional<Index> cols = {}) const;
  // A copy of the values, on the same device.
  Matrix clone() const;
  // A copy on `device`, or this matrix itself if it is there already. A Device with another budget or precision counts
  // as another device.
  Matrix to(const Device& device) const;
  // A converted copy, or this matrix itself if it has that dtype. Conversion to an integer type rounds to nearest, and
  // a value that does not fit is a DataError.
  Matrix to(Dtype dtype) const;

  // Copies rows between matrices on any two devices. The matrices may overlap. Other rows are untouched.
  void copy_from(const Matrix& source, const RowRange& range = {}) const;
  void copy_to(const Matrix& destination, const RowRange& range = {}) const { destination.copy_from(*this, range); }

  // The values in place. The matrix must be on the CPU and hold T.
  template <Element T>
  std::span<T> values() const {
    return {static_cast<T*>(host_address(dtype_of<T>)), static_cast<std::size_t>(size())};
  }

  // A converted copy of the values, from any device.
  template <Element T>
  std::vector<T> to_vector() const {
    const Matrix host = to(Device()).to(dtype_of<T>);
    return {host.values<T>().begin(), host.values<T>().end()};
  }

 private:
  friend const Buffer* buffer_of(const Matrix& matrix) { return matrix.buffer_.get(); }
  friend std::size_t byte_offset_of(const Matrix& matrix) { return matrix.offset_; }
  friend Matrix borrow_cuda(void*, Index, Index, Dtype, const Device&, std::shared_ptr<const void>);
  static Matrix borrow_on(const Device& device, void* values, Index rows, Index cols, Dtype dtype,
                          std::shared_ptr<const void> owner);

  Matrix view(Index first_value, Index rows, Index cols) const;
  Matrix element(Index row, Index col) const;
  void* host_address(Dtype expected) const;

  std::shared_ptr<const Buffer> buffer_;
  std::size_t offset_ = 0;
  Index rows_ = 0;
  Index cols_ = 0;
  Dtype dtype_ = Dtype::float32;
  bool is_view_ = false;
};

// Prints a line per row, then a footer such as "[float32 2 x 3 on cuda:0]". Numbers read back exactly.
std::ostream& operator<<(std::ostream& out, const Matrix& matrix);

// Writes NERV's text format: a line "rows cols", then a line per row, with numbers that read back exactly.
void write_text(std::ostream& out, const Matrix& matrix);
// Reads the format of write_text() into a matrix on the CPU. Throws DataError for any other text.
Matrix read_text(std::istream& in, Dtype dtype);

}  // namespace TANDEM_PUBLIC tandem
