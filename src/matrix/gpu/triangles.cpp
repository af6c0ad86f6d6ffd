#include "matrix/triangles.h"

#include "device/gpu.h"
#include "matrix/access.h"
#include "matrix/gpu/multiplier.h"

namespace tandem {
namespace {

using Product = Gemm<DevicePointer>;

Kernel kernel_for(const Matrix& like, const std::string& name) {
  return gpu_of(like.device()).kernel({"matrix/gpu/triangles.cl", like.dtype()}, name);
}

DevicePointer value_at(const Matrix& matrix, Index number) {
  return device_pointer(matrix) + number * size_of(matrix.dtype());
}

class GpuTriangleBackend final : public TriangleBackend {
  // Strips of rows that end at the diagonal leave out most of the upper triangle.
  void add_gram(const Matrix& a, bool of_rows, const Matrix& sums) const override {
    const auto [size, depth] = of_rows ? std::pair(a.rows(), a.cols()) : std::pair(a.cols(), a.rows());
    const Index strip = round_up(ceil_div(size, 8), 256);
    Multiplier multiply;
    for (Index first = 0; first < size; first += strip) {
      const Index end = std::min(size, first + strip);
      multiply(gram_tile<Product>(a, of_rows, {first, end}, {0, end}, {0, depth}, sums, value_at), sums);
    }
  }

  void factor_panel(const Matrix& system, Index first, Index width) const override {
    if (first > 0) {
      Multiplier()(panel_update<Product>(system, {first, system.rows()}, {first, first + width}, value_at), system);
    }
    const Index below = system.rows() - first - width;
    kernel_for(system, "divide_rows")({ceil_div(below, panel_width), 2 * panel_width}, system, system.rows(),
                                      system.cols(), first, static_cast<int>(width));
    if (first + width < system.cols()) return;
    kernel_for(system, "factor_corners")({ceil_div(system.cols(), panel_width), panel_width}, system, system.cols());
  }

  void back_substitute(const Matrix& system, const Matrix& row) const override {
    kernel_for(row, "back_substitute")({1, group_size}, system, system.cols(), row);
  }

  void add_to_diagonal(const Matrix& square, double value) const override {
    kernel_for(square, "add_to_diagonal")(grid_of_items(square.cols()), square, square.cols(), value);
  }
};

}  // namespace

const TriangleBackend& gpu_triangle_backend() {
  static const GpuTriangleBackend backend;
  return backend;
}

}  // namespace tandem
