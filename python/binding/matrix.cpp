#include "tandem/matrix/matrix.h"

#include <nanobind/ndarray.h>

#include <functional>

#include "binding.h"
#include "tandem/matrix/internal/operations.h"

namespace tandem::python {
namespace {

// A NumPy array that shares the values of a matrix on the CPU, and keeps them alive.
template <Element T>
nb::object as_numpy(const Matrix& matrix) {
  const nb::capsule owner(new Matrix(matrix), [](void* held) noexcept { delete static_cast<Matrix*>(held); });
  static T nothing;  // NumPy wants an address even for no values.
  T* values = matrix.empty() ? &nothing : matrix.values<T>().data();
  const auto rows = static_cast<std::size_t>(matrix.rows());
  const auto cols = static_cast<std::size_t>(matrix.cols());
  return nb::cast(nb::ndarray<nb::numpy, T>(values, {rows, cols}, owner));
}

nb::object numpy_view(const Matrix& matrix) {
  switch (matrix.dtype()) {
    case Dtype::float32: return as_numpy<float>(matrix);
    case Dtype::float64: return as_numpy<double>(matrix);
    case Dtype::int32: return as_numpy<std::int32_t>(matrix);
    default: return as_numpy<std::int64_t>(matrix);
  }
}

}  // namespace

void bind_matrix(nb::module_& module) {
  nb::class_<Matrix>(module, "Matrix")
      .def_prop_ro("rows", &Matrix::rows)
      .def_prop_ro("cols", &Matrix::cols)
      .def_prop_ro("dtype", [](const Matrix& matrix) { return to_string(matrix.dtype()); })
      .def_prop_ro("device", [](const Matrix& matrix) { return matrix.device(); })
      .def("numpy_view", numpy_view)
      .def("slice", &Matrix::slice)
      .def("reshape", &Matrix::reshape)
      .def("clone", &Matrix::clone, WithoutGil())
      .def("to", nb::overload_cast<const Device&>(&Matrix::to, nb::const_), WithoutGil())
      .def(
          "astype", [](const Matrix& matrix, std::string_view dtype) { return matrix.to(parse_dtype(dtype)); },
          WithoutGil())
      .def(
          "copy_from", [](const Matrix& matrix, const Matrix& source) { matrix.copy_from(source); }, WithoutGil())
      .def("plus", std::plus<Matrix>(), WithoutGil())
      .def("minus", std::minus<Matrix>(), WithoutGil())
      .def("times", std::multiplies<Matrix>(), WithoutGil())
      .def("transpose", transpose, WithoutGil())
      .def("column_sums", column_sums, WithoutGil())
      .def("rows_at", rows_at, WithoutGil())
      .def("one_hot", one_hot, WithoutGil())
      .def(
          "gather_rows",
          [](const Matrix& matrix, const Matrix& indices) {
            Matrix rows = matrix.create(indices.size());
            gather_rows(matrix, indices, rows);
            return rows;
          },
          WithoutGil());
}

}  // namespace tandem::python
