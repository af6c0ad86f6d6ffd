#pragma once

// A first layer `embed` or `gaussian` on one device. Arrays are [row][column], and parameters are the layer's own part.

#include <memory>
#include <optional>

#include "nn/coded/coding.h"
#include "tandem/nn/layers.h"

namespace tandem {

// A number, a category or a run of plain inputs, and where it lies. Kernels read this layout.
struct EmbedItem {
  enum class Kind : Index { code, one_hot, number, plain };

  Kind kind;
  Index inputs;
  Index first_column;  // Among the values, in which a code takes one column for all its inputs.
  Index first_input, first_output, first_parameter;
};

// On the CPU, several threads may run it at once. A row's results do not depend on the other rows.
class Embedding {
 public:
  virtual ~Embedding() = default;

  // Code c gives table[c] - offsets . table, and the code -1 gives unknowns . table.
  virtual void forward(const Matrix& weights, const Matrix& values, const Matrix& out) = 0;
  // Adds to `gradient`, or overwrites it if `is_first`. `deltas` are the derivatives by the layer's outputs.
  virtual void add_gradient(const Matrix& weights, const Matrix& values, const Matrix& deltas, const Matrix& gradient,
                            bool is_first) = 0;

  // These two take no codes. They give the outputs' change along a direction, and the derivatives by the inputs.
  virtual void jvp(const Matrix& weights, const Matrix& direction, const Matrix& inputs, const Matrix& change) = 0;
  virtual void vjp(const Matrix& weights, const Matrix& inputs, const Matrix& deltas, const Matrix& in_deltas) = 0;
};

// Whether each column of codes is exactly one of the layer's categories, so that its vector can be looked up.
bool can_look_up(const Layer& layer, const Coding& coding);

// With a coding, which must pass can_look_up(), the values are those of CodedInputs.
std::unique_ptr<Embedding> make_embedding(const Layer& layer, const std::optional<Coding>& coding, Dtype dtype,
                                          const Device& device);

// What a back end of `embed` is built from.
struct EmbedLayout {
  Index waves, mixes, size;
  std::vector<EmbedItem> items;  // Sorted by kind.
  Matrix offsets, unknowns;      // Empty without codes.
};

std::unique_ptr<Embedding> make_cpu_embedding(EmbedLayout layout, Dtype dtype);
std::unique_ptr<Embedding> make_gpu_embedding(EmbedLayout layout, Dtype dtype, const Device& device);

// With the gap g = x[j] - centres[u][j] and t = scales[j] g, a Gaussian unit has the value v = exp(-1/2 sum_j t^2). Its
// derivatives are v t scales[j] by a centre, the negative of that by x[j], and -v t g by a scale. Each operation computes
// the values afresh, so that none needs memory for them.
std::unique_ptr<Embedding> make_cpu_gaussians(const GaussianLayer& layer, Dtype dtype);
std::unique_ptr<Embedding> make_gpu_gaussians(const GaussianLayer& layer, Dtype dtype, const Device& device);

}  // namespace tandem
