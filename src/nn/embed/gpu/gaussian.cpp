#include "nn/embed/embedding.h"

#include "core/arithmetic.h"
#include "device/launch.h"
#include "matrix/matrix.h"

namespace tandem {
namespace {

class GpuGaussians final : public Embedding {
 public:
  GpuGaussians(const GaussianLayer& layer, Dtype dtype, const Device& device)
      : layer_(layer),
        gpu_(gpu_of(device)),
        program_("nn/embed/gpu/gaussian.cl", dtype),
        squares_(layer.inputs, layer.units, dtype, device, "the gradient") {
    program_.define("TILE", tile);
  }

  void forward(const Matrix& weights, const Matrix& inputs, const Matrix& out) override {
    launch("gaussians", grid_of_items(out.size()), weights, inputs, out);
  }

  void jvp(const Matrix& weights, const Matrix& direction, const Matrix& inputs, const Matrix& change) override {
    launch("gaussians_jvp", grid_of_items(change.size()), weights, inputs, direction, change);
  }

  void vjp(const Matrix& weights, const Matrix& inputs, const Matrix& deltas, const Matrix& in_deltas) override {
    launch("gaussians_vjp", grid_of_items(inputs.rows() * tiles()), weights, inputs, deltas, in_deltas);
  }

  void add_gradient(const Matrix& weights, const Matrix& inputs, const Matrix& deltas, const Matrix& gradient,
                    bool is_first) override {
    launch("centre_gradient", {layer_.units * tiles(), group_size}, weights, inputs, deltas, squares_, gradient,
           is_first);
    gpu_.kernel(program_, "scale_gradient")({layer_.inputs, group_size}, layer_.units, weights, squares_, gradient,
                                            is_first);
  }

 private:
  static constexpr Index tile = 8;

  Index tiles() const { return ceil_div(layer_.inputs, tile); }

  void launch(const std::string& name, const Grid& grid, const Matrix& weights, const Matrix& inputs,
              const auto&... more) const {
    gpu_.kernel(program_, name)(grid, layer_.inputs, layer_.units, weights, inputs, inputs.rows(), more...);
  }

  GaussianLayer layer_;
  Gpu& gpu_;
  Program program_;
  Matrix squares_;
};

}  // namespace

std::unique_ptr<Embedding> make_gpu_gaussians(const GaussianLayer& layer, Dtype dtype, const Device& device) {
  return std::make_unique<GpuGaussians>(layer, dtype, device);
}

}  // namespace tandem
