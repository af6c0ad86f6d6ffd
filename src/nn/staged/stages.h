#pragma once

// A network as stages that are run one at a time on a chunk of rows. Convolutions and Jacobians need this, and so
// does a Gauss-Newton product that is stored or that no fused pass can do. A dense layer is a convolution on an
// image of one pixel.
//
// Values go forward. A change in the weights is pushed forward to a change in the values. Deltas, the derivatives with
// respect to a stage's sums, are pulled back. All are [row][y][x][channel], and chunks have a multiple of four rows.

#include <cstdint>
#include <memory>

#include "nn/layers.h"
#include "tandem/nn/inputs.h"

namespace tandem {

constexpr Index rows_per_foursome = 4;

// As in steps.cl.
enum class StageMode : std::uint8_t { forward, jvp, vjp };

struct Stage : ImageLayer {
  // A convolution takes in a 2 x 2 maxpool that follows it. Only the winners' values and deltas are then stored.
  bool is_pooled = false;
  bool has_weights_below = false;
  Activation activation_below = Activation::linear;

  // The sums that reach the output.
  ImageShape sums() const { return {output.height * pool(), output.width * pool(), output.channels}; }
  Index pool() const { return is_pooled ? 2 : 1; }
};

struct StageValues {
  Matrix values;
  // If the stage is pooled, a byte for each value, held as int32: 2 x + y within its window.
  Matrix winners = {};
};

// One convolution on one device. On the CPU, several threads may run it at once.
class Convolution {
 public:
  virtual ~Convolution() = default;

  // These two copy the stage's part of a whole parameter vector.
  virtual void set_weights(const Matrix& weights, bool needs_backward) = 0;
  virtual void set_direction(const Matrix& direction) = 0;

  virtual void forward(const Matrix& in, const StageValues& out) = 0;
  // `in_change` may be empty. The change is of the values, or of the sums if `stops_at_sums`.
  virtual void jvp(const Matrix& in, const Matrix& in_change, const StageValues& out, const Matrix& change,
                   bool stops_at_sums) = 0;
  virtual void vjp(const Matrix& in, const StageValues& out, const Matrix& deltas, const Matrix& in_deltas) = 0;
  // `gradient` is a whole parameter vector, whose part the first chunk overwrites.
  virtual void add_gradient(const Matrix& in, const StageValues& out, const Matrix& deltas, const Matrix& gradient,
                            bool is_first) = 0;
};

std::unique_ptr<Convolution> make_cpu_convolution(const Stage& stage, const Matrix& like);
std::unique_ptr<Convolution> make_gpu_convolution(const Stage& stage, const Matrix& like);

// What turns a row's outputs into its deltas. As in steps.cl.
enum class HeadKind : std::uint8_t {
  loss,          // The loss's derivatives, and the loss.
  errors,        // No deltas, and 1 unless the greatest output is the greatest target.
  hessian,       // The loss's second derivative times the change, which is in the deltas' place.
  output,        // The derivative of output number `key`.
  hessian_root,  // Column `key` of a square root of that second derivative.
};

struct Head {
  HeadKind kind;
  RowLoss loss;
  Activation activation;
  Index rows;  // The rest of the chunk is padding, which gets zeros.
  double scale = 1;
  int output = 0;
};

// Rows to copy into a chunk: those at places first ... first + rows - 1 of `list`, or with no list those very rows.
struct RowLoad {
  Matrix values;             // Bytes are held as int32, with each row padded to whole words.
  bool is_gathered = false;  // `values` holds just the wanted rows, in order.
  Matrix list;
  Index first = 0, rows = 0;
  Matrix scaling;  // The offsets, then the factors. May be empty.
  ImageShape shape;
  Augmentation augmentation;  // Only for a list.
};

class StageBackend {
 public:
  virtual ~StageBackend() = default;

  // As steps.cl's pool_value() does, for every output.
  virtual void pool(const Stage& stage, StageMode mode, const Matrix& in, const Matrix& out, const Matrix& from,
                    const Matrix& to) const = 0;
  virtual void load(const RowLoad& load, const Matrix& chunk) const = 0;
  // Adds to `parts`, a column of head_parts() values or empty, which the first chunk overwrites.
  virtual void apply_head(const Head& head, const Matrix& outputs, const Matrix& targets, const Matrix& deltas,
                          const Matrix& parts, bool is_first) const = 0;
  virtual Index head_parts(Index chunk_rows) const = 0;

  // A dense layer's gradient for each row apart, from the start of `out` and then `stride` values apart.
  virtual void per_row_gradients(const Matrix& in, const Matrix& deltas, Index rows, const Matrix& out,
                                 Index stride) const = 0;

  // The multiply-adds of a convolution that take as long as reading one value from memory twice.
  virtual double cost_of_stored_value(const Matrix& like) const = 0;
  // `slopes` is [output][row][value]: each output's deltas at one stage.
  // total[row][output] gains the sum of slopes * change over the values.
  virtual void contract(const Matrix& slopes, const Matrix& change, const Matrix& total, bool is_first) const = 0;
  // deltas = the sum of slopes * factors[row][output] over the outputs.
  virtual void combine(const Matrix& slopes, const Matrix& factors, const Matrix& deltas) const = 0;
};

const StageBackend& cpu_stage_backend();
const StageBackend& gpu_stage_backend();

inline const StageBackend& stage_backend(const Device& device) {
  return device.is_cpu() ? cpu_stage_backend() : gpu_stage_backend();
}

}  // namespace tandem
