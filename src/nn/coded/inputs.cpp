#include "nn/coded/inputs.h"

#include <cmath>

#include "core/arithmetic.h"
#include "core/dispatch.h"
#include "matrix/matrix.h"
#include "nn/coded/backend.h"

namespace tandem {
namespace {

void require_categories(Index categories, Index column, Dtype dtype) {
  // A code must be exact in the dtype, and fit an int.
  const Index most = Index{1} << (dtype == Dtype::float32 ? 24 : 30);
  if (categories < 0 || categories > most) {
    fail<ShapeError>("column {} has {} categories, but {} codes allow 0 to {}", column, categories, to_string(dtype),
                     most);
  }
}

void require_codes(const CodedInputs& inputs, const std::vector<Index>& coded) {
  if (coded.empty()) return;
  const Matrix values = on_host(inputs.values);
  with_real_type(values.dtype(), [&]<class T>() {
    const T* next = host_data<T>(values);
    for (Index row = 0; row < values.rows(); ++row, next += values.cols()) {
      for (const Index column : coded) {
        const double code = next[column];
        const Index categories = inputs.categories[column];
        if (code >= -1 && code < static_cast<double>(categories) && code == std::floor(code)) continue;
        fail<DataError>("row {}, column {}: {} is not a code; codes are whole numbers from 0 to {}, or -1 if unknown",
                        row, column, code, categories - 1);
      }
    }
  });
}

// The offsets or the unknowns, with zeros for the columns of numbers.
Matrix constants_of(const std::vector<double>& given, const std::vector<Index>& categories, Dtype dtype,
                    std::string_view what) {
  std::vector<double> kept(given.size());
  Index input = 0;
  for (const Index count : categories) {
    for (Index i = input; i < input + count; ++i) {
      if (!(std::abs(given[i]) <= greatest_finite(dtype))) {
        fail<DataError>("the {} must be finite in {}, but input {} has {}", what, to_string(dtype), i, given[i]);
      }
      kept[i] = given[i];
    }
    input += std::max<Index>(1, count);
  }
  return Matrix(1, std::ssize(kept), kept).to(dtype);
}

}  // namespace

Coding coding_of(const CodedInputs& inputs, const Device& device) {
  const Dtype dtype = inputs.values.dtype();
  const Index count = inputs.values.cols();
  require_real(dtype, "coded inputs");
  if (std::ssize(inputs.categories) != count) {
    fail<ShapeError>("there are {} counts of categories for {} columns", inputs.categories.size(), count);
  }
  std::vector<Index> table, with_codes;
  Index total = 0;
  for (Index column = 0; column < count; ++column) {
    const Index categories = inputs.categories[column];
    require_categories(categories, column, dtype);
    table.insert(table.end(), {total, categories});
    if (categories > 0) with_codes.push_back(column);
    total += std::max<Index>(1, categories);
  }
  if (std::ssize(inputs.offsets) != total || std::ssize(inputs.unknowns) != total) {
    fail<ShapeError>("the columns stand for {} inputs, but there are {} offsets and {} unknowns", total,
                     inputs.offsets.size(), inputs.unknowns.size());
  }
  require_codes(inputs, with_codes);
  return {.columns = Matrix(count, 2, table).to(device),
          .coded = Matrix(1, std::ssize(with_codes), with_codes).to(device),
          .offsets = constants_of(inputs.offsets, inputs.categories, dtype, "offsets").to(device),
          .unknowns = constants_of(inputs.unknowns, inputs.categories, dtype, "unknowns").to(device)};
}

Matrix expand(const CodedInputs& inputs) {
  const Matrix& values = inputs.values;
  const Coding coding = coding_of(inputs, values.device());
  Matrix dense(values.rows(), coding.inputs(), values.dtype(), values.device(), "the one-hot inputs");
  if (!dense.empty()) coded_backend(values.device()).expand(coding, values, {}, 0, values.rows(), dense);
  return dense;
}

}  // namespace tandem
