#include "matrix/triangles.h"

#include "core/arithmetic.h"
#include "device/launch.h"
#include "matrix/gpu/multiplier.h"
#include "matrix/matrix.h"

namespace tandem {
namespace {

// A band is wide enough for an efficient product, and narrow enough for a panel's launch to update the rest in passing.
constexpr Index band_width = 16 * panel_width;

Program triangles_program(Dtype dtype) {
  return Program("matrix/gpu/triangles.cl", dtype).define("PANEL", panel_width).define("BAND_WIDTH", band_width);
}

Kernel kernel_for(const Matrix& like, const std::string& name) {
  return gpu_of(like.device()).kernel(triangles_program(like.dtype()), name);
}

DevicePointer device_value_at(const Matrix& matrix, Index number) {
  return device_pointer(matrix) + number * size_of(matrix.dtype());
}

class GpuTriangleBackend final : public TriangleBackend {
  // Strips of rows that end at the diagonal leave out most of the upper triangle.
  void add_gram(const Matrix& a, bool of_rows, const Matrix& sums,
                const ShouldContinue& /*should_continue*/) const override {
    const auto [size, depth] = of_rows ? std::pair(a.rows(), a.cols()) : std::pair(a.cols(), a.rows());
    const Index strip = round_up(ceil_div(size, 8), 256);
    Multiplier multiply;
    for (Index first = 0; first < size; first += strip) {
      const Index end = std::min(size, first + strip);
      multiply(gram_tile<Gemm<DevicePointer>>(a, of_rows, {first, end}, {0, end}, {0, depth}, sums, device_value_at),
               sums);
    }
  }

  void factor_panel(const Matrix& system, Index first, Index width) const override {
    const IndexRange rest_of_band{first, std::min(system.cols(), round_up(first + 1, band_width))};
    if (first > 0 && first % band_width == 0) {
      Multiplier multiply(1 << 30);
      multiply(panel_update<Gemm<DevicePointer>>(system, {first, system.rows()}, rest_of_band, device_value_at),
               system);
    }
    const Index down = ceil_div(system.rows() - first - width, panel_width);
    const Index across = first % band_width == 0 ? 1 : ceil_div(rest_of_band.size(), panel_width);
    kernel_for(system, "advance_panel")({.groups = down * across, .group_size = group_size, .starts_early = true},
                                        system, system.rows(), system.cols(), first, narrow(width), narrow(down));
    if (first + width < system.cols()) return;
    kernel_for(system, "factor_corners")({ceil_div(system.cols(), panel_width), group_size}, system, system.cols());
  }

  void forward_substitute(const Matrix& system, const Matrix& row) const override {
    kernel_for(row, "forward_substitute")({1, group_size}, system, system.cols(), row);
  }

  void back_substitute(const Matrix& system, const Matrix& row) const override {
    kernel_for(row, "back_substitute")({1, group_size}, system, system.cols(), row);
  }

  void add_to_diagonal(const Matrix& square, double value) const override {
    kernel_for(square, "add_to_diagonal")(grid_of_items(square.cols()), square, square.cols(), value);
  }
};

}  // namespace

void prepare_triangles(const Device& device, Dtype dtype) {
  prepare_program(device, triangles_program(dtype));
  prepare_program(device, product_program(dtype));
}

const TriangleBackend& gpu_triangle_backend() {
  static const GpuTriangleBackend backend;
  return backend;
}

}  // namespace tandem
