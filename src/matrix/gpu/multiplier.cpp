#include "matrix/gpu/multiplier.h"

#include "device/gpu.h"
#include "matrix/access.h"
#include "matrix/gemm_of.h"

namespace tandem {

void Multiplier::operator()(const Matrix& a, const Matrix& b, const Matrix& out, const ProductOptions& options) {
  const Device& device = out.device();
  Gpu& gpu = gpu_of(device);
  const auto p = gemm_of<Gemm<DevicePointer>>(a, b, out, options, device_pointer);

  // Opening cuBLAS takes longer than a great many small products.
  constexpr double smallest_library_product = 1 << 25;
  const auto by_library = [&](Runtime& runtime) { return runtime.multiply_by_library(p, out.dtype(), device.tf32()); };
  if (multiply_adds(p) >= smallest_library_product && gpu.with_runtime(by_library)) return;

  // A product with few tiles and a long sum is cut along the sum, to give every compute unit work.
  constexpr Index tile = 64;
  constexpr Index shortest_slice = 64;
  const Index tiles = ceil_div(p.rows, tile) * ceil_div(p.cols, tile);
  const Index wanted_slices = ceil_div(Index{2} * device.info().compute_units, tiles);
  const Index slice_depth = round_up(std::max<Index>(1, ceil_div(p.depth, wanted_slices)), shortest_slice);
  const Index slices = std::max<Index>(1, ceil_div(p.depth, slice_depth));

  const Program program("matrix/gpu/product.cl", out.dtype());
  const auto multiply_into = [&](const Matrix& c, double alpha, double beta) {
    const Index one = 1;
    gpu.kernel(program, "multiply")({tiles * slices, group_size}, p.rows, p.cols, p.depth, slice_depth, a,
                                    p.transpose_a ? one : p.a_stride, p.transpose_a ? p.a_stride : one, b,
                                    p.transpose_b ? p.b_stride : one, p.transpose_b ? one : p.b_stride, c, alpha, beta);
  };
  if (slices == 1) {
    multiply_into(out, p.alpha, p.beta);
    return;
  }
  if (slices_.size() < slices * out.size()) {
    slices_ = Matrix(slices, out.size(), out.dtype(), device, "a product's partial sums");
  }
  multiply_into(slices_, 1, 0);
  gpu.kernel(program, "add_slices")(grid_of_items(out.size()), slices_, slices, out.size(), out, p.alpha, p.beta);
}

}  // namespace tandem
