#include "matrix/triangles.h"

#include <array>
#include <cmath>
#include <numeric>

#include "core/dispatch.h"
#include "core/threads.h"
#include "matrix/cpu/product.h"
#include "matrix/matrix.h"

namespace tandem {
namespace {

template <class T>
T* value_at(const Matrix& matrix, Index number) {
  return host_data<T>(matrix) + number;
}

template <class T>
void add_gram_as(const Matrix& a, bool of_rows, const Matrix& sums, const ShouldContinue& should_continue) {
  const auto [size, depth] = of_rows ? std::pair(a.rows(), a.cols()) : std::pair(a.cols(), a.rows());
  const Index strips = ceil_div(size, 768);
  const auto share = [](Index number, Index parts, Index count) {
    return IndexRange{count * number / parts, count * (number + 1) / parts};
  };
  Blas* const blas = blas_for(size, size, depth);
  const Blas::SingleThreaded single_threaded(blas);
  parallel_while(sums.rows() * strips * strips, should_continue, [&](Index task) {
    const Index copy = task / strips / strips;
    const Index row = task / strips % strips;
    const Index col = task % strips;
    const IndexRange terms = share(copy, sums.rows(), depth);
    if (col > row || terms.size() == 0) return;
    const auto tile = gram_tile<HostGemm<T>>(a, of_rows, share(row, strips, size), share(col, strips, size), terms,
                                             sums.row(copy), value_at<T>);
    if (row == col && blas != nullptr) return blas->multiply_lower(tile);
    multiply_serially(tile, blas);
  });
}

// A diagonal block's factor, by columns, so that a row's updates run along vectors.
template <class T>
using Corner = std::array<std::array<T, panel_width>, panel_width>;

template <class T>
Corner<T> factor_corner(const Matrix& system, IndexRange panel) {
  Corner<T> columns{};
  for (Index own = 0; own < panel.size(); ++own) {
    T* const values = value_at<T>(system, (panel.begin + own) * system.cols() + panel.begin);
    for (Index col = 0; col < own; ++col) {
      const T value = columns[col][own] = values[col] /= columns[col][col];
      for (Index later = col + 1; later <= own; ++later) values[later] -= value * columns[col][later];
    }
    columns[own][own] = values[own] = std::sqrt(values[own]);
  }
  return columns;
}

// Each of a row's values waits for the one before, so several rows go side by side.
template <class T>
void solve_below_corner(const Matrix& system, IndexRange rows, IndexRange panel, const Corner<T>& columns) {
  constexpr Index lanes = 16;
  for (Index first = rows.begin; first < rows.end; first += lanes) {
    std::array<T*, lanes> starts;
    for (Index lane = 0; lane < lanes; ++lane)
      starts[lane] = value_at<T>(system, std::min(first + lane, rows.end - 1) * system.cols() + panel.begin);
    std::array<std::array<T, lanes>, panel_width> solved;
    for (Index col = 0; col < panel.size(); ++col) {
      std::array<T, lanes> values;
      for (Index lane = 0; lane < lanes; ++lane) values[lane] = starts[lane][col];
      for (Index earlier = 0; earlier < col; ++earlier) {
        for (Index lane = 0; lane < lanes; ++lane) values[lane] -= solved[earlier][lane] * columns[earlier][col];
      }
      for (Index lane = 0; lane < lanes; ++lane) solved[col][lane] = values[lane] / columns[col][col];
      for (Index lane = 0; lane < lanes; ++lane) starts[lane][col] = solved[col][lane];
    }
  }
}

template <class T>
void factor_panel_as(const Matrix& system, IndexRange panel) {
  const Index n = system.cols();
  Blas* const blas = blas_for(n, n, n);
  const Blas::SingleThreaded single_threaded(blas);
  const auto subtract_earlier_panels = [&](IndexRange rows) {
    if (panel.begin > 0) multiply_serially(panel_update<HostGemm<T>>(system, rows, panel, value_at<T>), blas);
  };
  subtract_earlier_panels(panel);
  const Corner<T> corner = factor_corner<T>(system, panel);
  parallel_blocks(system.rows() - panel.end, 128, [&](Index begin, Index end) {
    const IndexRange rows{panel.end + begin, panel.end + end};
    subtract_earlier_panels(rows);
    solve_below_corner<T>(system, rows, panel, corner);
  });
}

class CpuTriangleBackend final : public TriangleBackend {
  void add_gram(const Matrix& a, bool of_rows, const Matrix& sums,
                const ShouldContinue& should_continue) const override {
    with_real_type(a.dtype(), [&]<class T>() { add_gram_as<T>(a, of_rows, sums, should_continue); });
  }

  void factor_panel(const Matrix& system, Index first, Index width) const override {
    with_real_type(system.dtype(), [&]<class T>() { factor_panel_as<T>(system, {first, first + width}); });
  }

  void forward_substitute(const Matrix& system, const Matrix& row) const override {
    with_real_type(row.dtype(), [&]<class T>() {
      T* const values = host_data<T>(row);
      for (Index col = 0; col < row.cols(); ++col) {
        const T* const factor = value_at<T>(system, col * row.cols());
        values[col] = (values[col] - std::transform_reduce(factor, factor + col, values, T{})) / factor[col];
      }
    });
  }

  void back_substitute(const Matrix& system, const Matrix& row) const override {
    with_real_type(row.dtype(), [&]<class T>() {
      T* const values = host_data<T>(row);
      for (Index col = row.cols() - 1; col >= 0; --col) {
        const T* const factor = value_at<T>(system, col * row.cols());
        const T value = values[col] /= factor[col];
        for (Index i = 0; i < col; ++i) values[i] -= value * factor[i];
      }
    });
  }

  void add_to_diagonal(const Matrix& square, double value) const override {
    with_real_type(square.dtype(), [&]<class T>() {
      for (Index i = 0; i < square.cols(); ++i) *value_at<T>(square, i * (square.cols() + 1)) += static_cast<T>(value);
    });
  }
};

}  // namespace

const TriangleBackend& cpu_triangle_backend() {
  static const CpuTriangleBackend backend;
  return backend;
}

}  // namespace tandem
