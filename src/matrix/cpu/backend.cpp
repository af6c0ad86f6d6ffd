// The matrix operations on the CPU. All but products and exponentials are bound by memory, so plain loops suffice.

#include "matrix/backend.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "core/dispatch.h"
#include "core/threads.h"
#include "matrix/cpu/product.h"
#include "matrix/matrix.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "matrix/cpu/backend.cpp"
#include <hwy/foreach_target.h>

#include "core/exponential-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

// Replaces each value by its exponential.
template <class T>
void exponentiate_as(std::span<T> values) {
  for (; values.size() >= lanes<T>; values = values.subspan(lanes<T>)) {
    store(exp_of<T>(load(values.data())), values.data());
  }
  T rest[lanes<T>] = {};
  std::ranges::copy(values, rest);
  store(exp_of<T>(load(rest)), rest);
  std::copy_n(rest, values.size(), values.begin());
}

void exponentiate_floats(std::span<float> values) { exponentiate_as(values); }
void exponentiate_doubles(std::span<double> values) { exponentiate_as(values); }

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(exponentiate_floats);
HWY_EXPORT(exponentiate_doubles);

namespace {

void exponentiate(std::span<float> values) { HWY_DYNAMIC_DISPATCH(exponentiate_floats)(values); }
void exponentiate(std::span<double> values) { HWY_DYNAMIC_DISPATCH(exponentiate_doubles)(values); }

template <class Body>
void for_each_row(const Matrix& matrix, const Body& body) {
  parallel_blocks(matrix.rows(), rows_per_task(matrix.cols()), [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) body(row);
  });
}

// Computes values [begin, end) of a map. A row of `b` is `cols` long.
template <class T>
void map_range(Map kind, const T* a, const T* b, T* out, Index begin, Index end, Index cols, T alpha, T beta) {
  const auto each = [&](auto f) {
    for (Index i = begin; i < end; ++i) out[i] = f(i);
  };
  const auto each_in_rows = [&](auto f) {
    for (Index row = begin / cols, start = row * cols; start < end; ++row, start += cols) {
      for (Index i = std::max(begin, start); i < std::min(end, start + cols); ++i) out[i] = f(i, row, i - start);
    }
  };
  switch (kind) {
    case Map::add: return each([=](Index i) { return alpha * a[i] + beta * b[i]; });
    case Map::multiply: return each([=](Index i) { return a[i] * b[i]; });
    case Map::log: return each([=](Index i) { return std::log(std::max(a[i], std::numeric_limits<T>::min())); });
    case Map::sigmoid:
      each([=](Index i) { return -a[i]; });
      exponentiate(std::span(out + begin, out + end));
      return each([=](Index i) { return 1 / (1 + out[i]); });
    case Map::sigmoid_gradient: return each([=](Index i) { return a[i] * b[i] * (1 - b[i]); });
    case Map::clip: return each([=](Index i) { return std::min(std::max(a[i], alpha), beta); });
    case Map::add_row: return each_in_rows([=](Index i, Index, Index col) { return a[i] + beta * b[col]; });
    case Map::scale_columns: return each_in_rows([=](Index i, Index, Index col) { return a[i] * b[col]; });
    case Map::scale_rows: return each_in_rows([=](Index i, Index row, Index) { return a[i] * b[row]; });
  }
}

// Transposes by squares, so that both reads and writes use whole cache lines.
template <class T>
void transpose_as(const T* a, T* out, Index rows, Index cols) {
  constexpr Index side = 32;
  const Index across = ceil_div(cols, side);
  parallel_blocks(ceil_div(rows, side) * across, rows_per_task(side * side), [&](Index begin, Index end) {
    for (Index square = begin; square < end; ++square) {
      const Index top = square / across * side;
      const Index left = square % across * side;
      for (Index col = left; col < std::min(cols, left + side); ++col) {
        for (Index row = top; row < std::min(rows, top + side); ++row) out[col * rows + row] = a[row * cols + col];
      }
    }
  });
}

template <class T>
void move_as(Move kind, const Matrix& a, const Index* indices, Index count, const Matrix& out) {
  const T* from = host_data<T>(a);
  T* to = host_data<T>(out);
  const Index cols = out.cols();
  switch (kind) {
    case Move::transpose: return transpose_as(from, to, a.rows(), a.cols());
    case Move::stack_frames:
      return for_each_row(out, [&](Index row) {
        for (Index frame = 0; frame <= 2 * count; ++frame) {
          const Index source = std::clamp<Index>(row + frame - count, 0, a.rows() - 1);
          std::copy_n(from + source * a.cols(), a.cols(), to + row * cols + frame * a.cols());
        }
      });
    case Move::interleave_frames:
      return for_each_row(out, [&](Index row) {
        for (Index j = 0; j < cols; ++j) to[row * cols + j] = from[row * cols + j / count + j % count * (cols / count)];
      });
    case Move::gather_rows:
      return for_each_row(out, [&](Index row) {
        std::copy_n(from + std::clamp<Index>(indices[row], 0, count - 1) * cols, cols, to + row * cols);
      });
    case Move::one_hot:
      return for_each_row(out, [&](Index row) {
        std::fill_n(to + row * cols, cols, 0);
        to[row * cols + indices[row]] = 1;
      });
  }
}

// out[chunk][col] = the sum of term(row * cols + col) over the chunk's rows.
template <class Sum, class Term>
void sum_down_chunks(Index rows, const Matrix& out, const Term& term) {
  const Index cols = out.cols();
  parallel_blocks(out.rows(), rows_per_task(cols * rows_per_chunk), [&](Index begin, Index end) {
    for (Index chunk = begin; chunk < end; ++chunk) {
      Sum* sums = host_data<Sum>(out) + chunk * cols;
      std::fill_n(sums, cols, 0);
      for (Index row = chunk * rows_per_chunk; row < std::min(rows, (chunk + 1) * rows_per_chunk); ++row) {
        for (Index col = 0; col < cols; ++col) sums[col] += term(row * cols + col);
      }
    }
  });
}

class CpuMatrixBackend final : public MatrixBackend {
  void fill(const Matrix& out, const Matrix& value) const override {
    with_element_type(out.dtype(), [&]<class T>() {
      parallel_blocks(out.size(), rows_per_task(1), [&](Index begin, Index end) {
        std::fill_n(host_data<T>(out) + begin, end - begin, *host_data<T>(value));
      });
    });
  }

  void map(Map kind, const Matrix& a, const Matrix& b, const Matrix& out, double alpha, double beta) const override {
    with_real_type(out.dtype(), [&]<class T>() {
      parallel_blocks(out.size(), rows_per_task(1), [&](Index begin, Index end) {
        map_range<T>(kind, host_data<T>(a), host_data<T>(b), host_data<T>(out), begin, end, out.cols(),
                     static_cast<T>(alpha), static_cast<T>(beta));
      });
    });
  }

  void move(Move kind, const Matrix& a, const Matrix& indices, Index count, const Matrix& out) const override {
    with_element_type(out.dtype(), [&]<class T>() { move_as<T>(kind, a, host_data<Index>(indices), count, out); });
  }

  void multiply(const Matrix& a, const Matrix& b, const Matrix& out, const ProductOptions& options) const override {
    with_real_type(out.dtype(), [&]<class T>() {
      const auto product = gemm_of<HostGemm<T>>(a, b, out, options, host_data<T>);
      multiply_in_tiles(product, blas_for(product.rows, product.cols, product.depth));
    });
  }

  void row_argmax(const Matrix& a, const Matrix& maxima, const Matrix& columns) const override {
    with_real_type(a.dtype(), [&]<class T>() {
      const auto is_less = [](T x, T y) { return !std::isnan(x) && !(x >= y); };
      for_each_row(a, [&](Index row) {
        const T* values = host_data<T>(a) + row * a.cols();
        const T* greatest = std::max_element(values, values + a.cols(), is_less);
        host_data<T>(maxima)[row] = *greatest;
        host_data<Index>(columns)[row] = greatest - values;
      });
    });
  }

  void softmax(const Matrix& a, const Matrix& maxima, const Matrix& out) const override {
    with_real_type(a.dtype(), [&]<class T>() {
      for_each_row(a, [&](Index row) {
        const T* from = host_data<T>(a) + row * a.cols();
        const std::span<T> values(host_data<T>(out) + row * a.cols(), a.cols());
        std::transform(from, from + a.cols(), values.begin(),
                       [top = host_data<T>(maxima)[row]](T x) { return x - top; });
        exponentiate(values);
        const auto sum = static_cast<T>(std::reduce(values.begin(), values.end(), 0.0));
        for (T& value : values) value /= sum;
      });
    });
  }

  void sum_row_chunks(const Matrix& a, const Matrix& out) const override {
    with_real_type(a.dtype(), [&]<class T>() {
      parallel_blocks(out.size(), rows_per_task(std::min(a.cols(), values_per_chunk)), [&](Index begin, Index end) {
        for (Index chunk = begin; chunk < end; ++chunk) {
          const Index first_col = chunk % out.cols() * values_per_chunk;
          const T* values = host_data<T>(a) + chunk / out.cols() * a.cols() + first_col;
          const Index count = std::min(values_per_chunk, a.cols() - first_col);
          host_data<T>(out)[chunk] = static_cast<T>(std::reduce(values, values + count, 0.0));
        }
      });
    });
  }

  void sum_column_chunks(const Matrix& a, const Matrix& out) const override {
    with_element_type(a.dtype(), [&]<class T>() {
      sum_down_chunks<T>(a.rows(), out, [values = host_data<T>(a)](Index i) { return values[i]; });
    });
  }

  void count_equal_in_chunks(const Matrix& a, const Matrix& b, const Matrix& out) const override {
    with_element_type(a.dtype(), [&]<class T>() {
      sum_down_chunks<Index>(a.rows(), out,
                             [x = host_data<T>(a), y = host_data<T>(b)](Index i) { return x[i] == y[i]; });
    });
  }
};

}  // namespace

const MatrixBackend& cpu_matrix_backend() {
  static const CpuMatrixBackend backend;
  return backend;
}

}  // namespace tandem
#endif
