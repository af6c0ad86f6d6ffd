// A block holds each layer's values as [unit][row], so vectors run along rows and no layer is too narrow for them.
// On the way back, each layer's values are replaced by the loss's derivatives with respect to its sums.

#include "nn/fused/cpu/blocks.h"

#include <cmath>
#include <limits>

#include "core/arithmetic.h"
#include "core/dispatch.h"
#include "matrix/matrix.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/fused/cpu/blocks.cpp"
#include <hwy/foreach_target.h>

// Highway's headers must follow foreach_target.h.

#include "matrix/cpu/tiles-inl.h"
#include "nn/layers/activations-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {
namespace {

// A loss takes one logarithm for each row or output, so it is left to the C library.
template <class T>
HWY_INLINE Vector<T> log_of(Vector<T> values) {
  T logs[lanes<T>];
  store(values, logs);
  for (T& value : logs) value = std::log(value);
  return load(logs);
}

template <class T>
class Blocks {
 public:
  Blocks(const PassShape& shape, const PassData& data, const PassPart& part)
      : shape_(shape),
        data_(data),
        part_(part),
        weights_(host_data<T>(data.weights) + part.number % shape.members * shape.parameters()),
        outputs_(shape.layers.back().units),
        stride_(part.block_rows + 16) {  // A power of two would put all units in the same cache sets.
    const Index units = shape.layers.front().inputs + shape.units();
    const Index widest = shape.widest_layer();
    to_slopes_ = (shape.copies() * units + widest + 1) * stride_;
    values_ = thread_work_space<T>(to_slopes_ + (shape.kept_slopes() > 0 ? units * stride_ : 0));
    spare_ = values_ + units * stride_;
    to_changes_ = (units + widest + 1) * stride_;
    last_ = spare_ - outputs_ * stride_;
  }

  void run() {
    T* gradient = nullptr;
    if (shape_.needs_backward()) {
      gradient = host_data<T>(data_.parts.gradient) + part_.number * shape_.parameters();
      std::fill_n(gradient, shape_.parameters(), 0);
    }
    double loss = 0;
    for (first_row_ = part_.begin; first_row_ < part_.end; first_row_ += part_.block_rows) {
      rows_ = std::min(part_.block_rows, part_.end - first_row_);
      padded_rows_ = round_up(rows_, panel);
      forward();
      if (shape_.kind == PassKind::outputs) {
        store_outputs();
        continue;
      }
      if (shape_.kind == PassKind::gauss_newton) jvp();
      load_transposed(data_.targets, spare_);
      if (shape_.kind == PassKind::gauss_newton) {
        apply_hessian();
      } else {
        loss += apply_loss();
      }
      if (gradient != nullptr) backward(gradient);
    }
    if (shape_.kind != PassKind::outputs) {
      host_data<T>(data_.parts.loss)[part_.number] = static_cast<T>(loss / static_cast<double>(shape_.mean_rows()));
    }
  }

 private:
  static constexpr Index panel = Index{tile_vectors} * lanes<T>;

  HWY_NOINLINE void load_transposed(const Matrix& matrix, T* to) const {
    constexpr Index side = square_side<T>;
    const Index cols = matrix.cols();
    const Index stride = stride_;
    const T* from = host_data<T>(matrix) + first_row_ * cols;
    // A row's last square reads on into the rows below, so the matrix's last rows are copied one value at a time.
    const Index square_rows = std::clamp<Index>(matrix.rows() - first_row_ - side, 0, rows_) / side * side;
    for (Index col = 0; col < cols; col += side) {
      for (Index row = 0; row < square_rows; row += side) {
        transpose_square(from + row * cols + col, cols, cols - col, to + col * stride + row, stride);
      }
    }
    for (Index row = square_rows; row < padded_rows_; ++row) {
      for (Index col = 0; col < cols; ++col) to[col * stride + row] = row < rows_ ? from[row * cols + col] : 0;
    }
  }

  void store_outputs() const {
    T* to = host_data<T>(data_.outputs) + first_row_ * outputs_;
    for (Index row = 0; row < rows_; ++row) {
      for (Index unit = 0; unit < outputs_; ++unit) *to++ = last_[unit * stride_ + row];
    }
  }

  // out = weights * in, with `weights` either as stored or transposed.
  void multiply(const DenseLayer& layer, const T* parameters, bool transposed, const T* in, T* out) const {
    const T* weights = parameters + layer.first_parameter;
    const auto [units, depth] =
        transposed ? std::pair{layer.inputs, layer.units} : std::pair{layer.units, layer.inputs};
    const Index stride = stride_;
    if (part_.blas != nullptr && is_wide(layer)) {
      part_.blas->multiply(
          HostGemm<T>{units, padded_rows_, depth, weights, layer.inputs, transposed, in, stride, false, out, stride});
      return;
    }
    const Strided<T> a = transposed ? Strided<T>{weights, 1, layer.inputs} : Strided<T>{weights, layer.inputs, 1};
    for (Index row = 0; row < padded_rows_; row += panel) {
      multiply_panel<T>(a, units, depth, in + row, stride,
                        [to = out + row, stride](Index unit, int v, Vector<T> sums)
                            HWY_ATTR { store(sums, to + unit * stride + v * lanes<T>); });
    }
  }

  template <class Function>
  void activate(const DenseLayer& layer, T* values, Function f) const {
    for (Index unit = 0; unit < layer.units; ++unit, values += stride_) {
      const Vector<T> bias = splat(weights_[layer.first_bias() + unit]);
      for (T *at = values, *end = values + padded_rows_; at != end; at += panel) {
#pragma GCC unroll 4
        for (Index i = 0; i < panel; i += lanes<T>) store(f(load(at + i) + bias), at + i);
      }
    }
  }

  template <class Function>
  void activate_and_keep_slopes(const DenseLayer& layer, T* values, Function f) const {
    const Index to_slopes = to_slopes_;
    for (Index unit = 0; unit < layer.units; ++unit, values += stride_) {
      const Vector<T> bias = splat(weights_[layer.first_bias() + unit]);
      for (T *at = values, *end = values + padded_rows_; at != end; at += lanes<T>) {
        const Activated<T> activated = f(load(at) + bias);
        store(activated.value, at);
        store(activated.slope, at + to_slopes);
      }
    }
  }

  // Multiplies a gated layer's changes or deltas by the slopes that were kept for its values.
  void apply_kept_slopes(const DenseLayer& layer, const T* values, T* derivatives) const {
    if (!shape_.keeps_slopes(layer)) return;
    const T* slopes = values + to_slopes_;
    for (Index unit = 0; unit < layer.units; ++unit) {
      for (Index at = unit * stride_, end = at + padded_rows_; at != end; at += lanes<T>) {
        store(load(derivatives + at) * load(slopes + at), derivatives + at);
      }
    }
  }

  T* addends_of(Index unit) const {
    const Index member = part_.number % shape_.members;
    return host_data<T>(data_.addends) + (member * shape_.addend_units() + unit) * shape_.rows + first_row_;
  }

  void add_addends(T* sums) const {
    for (Index unit = 0; unit < shape_.addend_units(); ++unit, sums += stride_) {
      const T* addends = addends_of(unit);
      for (Index row = 0; row < rows_; ++row) sums[row] += addends[row];
    }
  }

  void replace_addends(const T* deltas) const {
    for (Index unit = 0; unit < shape_.addend_units(); ++unit) {
      std::copy_n(deltas + unit * stride_, rows_, addends_of(unit));
    }
  }

  void forward() const {
    load_transposed(data_.inputs, values_);
    T* in = values_;
    for (const DenseLayer& layer : shape_.layers) {
      T* out = in + layer.inputs * stride_;
      multiply(layer, weights_, false, in, out);
      if (in == values_) add_addends(out);
      if (shape_.keeps_slopes(layer)) {
        with_activation_and_slope<T>(layer.activation,
                                     [&](auto f) HWY_ATTR { activate_and_keep_slopes(layer, out, f); });
      } else {
        with_activation<T>(layer.activation, [&](auto f) HWY_ATTR { activate(layer, out, f); });
      }
      in = out;
    }
  }

  // Computes how each layer's values change along the direction.
  void jvp() const {
    const T* direction = host_data<T>(data_.direction);
    T* in = values_;
    for (const DenseLayer& layer : shape_.layers) {
      T* out = in + layer.inputs * stride_;
      T* change = out + to_changes_;
      multiply(layer, direction, false, in, change);
      if (in != values_) multiply(layer, weights_, false, in + to_changes_, spare_);
      for (Index unit = 0; unit < layer.units; ++unit) {
        const Vector<T> bias = splat(direction[layer.first_bias() + unit]);
        for (Index at = unit * stride_, end = at + padded_rows_; at != end; at += lanes<T>) {
          const Vector<T> sum = load(change + at) + (in != values_ ? bias + load(spare_ + at) : bias);
          store(activation_backward<T>(layer.activation, sum, load(out + at)), change + at);
        }
      }
      apply_kept_slopes(layer, out, change);
      in = out;
    }
  }

  // The rows' weights, with zeros in the padding.
  HWY_INLINE Vector<T> weights_at(Index row) const {
    if (shape_.loss.is_weighted) return load(spare_ + outputs_ * stride_ + row);
    return hn::IfThenElseZero(hn::Lt(hn::Iota(Tag<T>(), 0), splat(static_cast<T>(rows_ - row))), splat<T>(1));
  }

  Vector<T> delta() const {
    return splat(shape_.loss.kind == Loss::huber ? static_cast<T>(shape_.loss.delta) : std::numeric_limits<T>::max());
  }

  // The losses and their Hessians, as activation_and_loss.cl has them, on vectors of rows. Each replaces the outputs by
  // their deltas. A returned loss is the sum over the block.

  double apply_loss() const {
    switch (shape_.loss.kind) {
      case Loss::cross_entropy: return cross_entropy_loss();
      case Loss::binary_cross_entropy: return binary_loss();
      case Loss::poisson: return poisson_loss();
      case Loss::squared:
      case Loss::huber: break;
    }
    return squared_loss();
  }

  void apply_hessian() const {
    switch (shape_.loss.kind) {
      case Loss::cross_entropy: return cross_entropy_hessian();
      case Loss::binary_cross_entropy: return binary_hessian();
      case Loss::poisson: return poisson_hessian();
      case Loss::squared:
      case Loss::huber: return squared_hessian();
    }
  }

  double squared_loss() const {
    const Activation activation = shape_.layers.back().activation;
    const Vector<T> scale = splat(2 / static_cast<T>(shape_.mean_rows()));
    const Vector<T> limit = delta();
    double loss = 0;
    for (Index unit = 0; unit < outputs_; ++unit) {
      Vector<T> squares = splat<T>(0);
      for (Index row = 0, at = unit * stride_; row < padded_rows_; row += lanes<T>, at += lanes<T>) {
        const Vector<T> y = load(last_ + at);
        const Vector<T> error = y - load(spare_ + at);
        const Vector<T> clipped = hn::Max(hn::Neg(limit), hn::Min(error, limit));
        const Vector<T> weighted = weights_at(row) * clipped;
        squares = hn::MulAdd(weighted, error + (error - clipped), squares);
        store(activation_backward<T>(activation, scale * weighted, y), last_ + at);
      }
      loss += sum_of<T>(squares);
    }
    return loss;
  }

  void squared_hessian() const {
    const Activation activation = shape_.layers.back().activation;
    const Vector<T> scale = splat(2 / static_cast<T>(shape_.mean_rows()));
    const Vector<T> limit = delta();
    for (Index unit = 0; unit < outputs_; ++unit) {
      for (Index row = 0, at = unit * stride_; row < padded_rows_; row += lanes<T>, at += lanes<T>) {
        const Vector<T> y = load(last_ + at);
        const Vector<T> b = scale * weights_at(row) * (limit / hn::Max(hn::Abs(y - load(spare_ + at)), limit));
        store(activation_backward<T>(activation, b * load(last_ + to_changes_ + at), y), last_ + at);
      }
    }
  }

  double binary_loss() const {
    const Activation activation = shape_.layers.back().activation;
    const Vector<T> scale = splat(1 / static_cast<T>(shape_.mean_rows()));
    double loss = 0;
    for (Index unit = 0; unit < outputs_; ++unit) {
      Vector<T> sum = splat<T>(0);
      for (Index row = 0, at = unit * stride_; row < padded_rows_; row += lanes<T>, at += lanes<T>) {
        const Vector<T> z = load(last_ + at), target = load(spare_ + at);
        const Vector<T> softened = log_of<T>(splat<T>(1) + exp_of<T>(hn::Neg(hn::Abs(z))));
        sum = hn::MulAdd(weights_at(row), hn::NegMulAdd(target, z, hn::Max(z, splat<T>(0))) + softened, sum);
        store(activation_backward<T>(activation, scale * weights_at(row) * (sigmoid_of<T>(z) - target), z), last_ + at);
      }
      loss += sum_of<T>(sum);
    }
    return loss;
  }

  void binary_hessian() const {
    const Activation activation = shape_.layers.back().activation;
    const Vector<T> scale = splat(1 / static_cast<T>(shape_.mean_rows()));
    for (Index unit = 0; unit < outputs_; ++unit) {
      for (Index row = 0, at = unit * stride_; row < padded_rows_; row += lanes<T>, at += lanes<T>) {
        const Vector<T> z = load(last_ + at);
        const Vector<T> odds = exp_of<T>(hn::Neg(hn::Abs(z))), total = splat<T>(1) + odds;
        const Vector<T> b = scale * weights_at(row) * odds / (total * total);
        store(activation_backward<T>(activation, b * load(last_ + to_changes_ + at), z), last_ + at);
      }
    }
  }

  double poisson_loss() const {
    const Activation activation = shape_.layers.back().activation;
    const Vector<T> scale = splat(1 / static_cast<T>(shape_.mean_rows()));
    double loss = 0;
    for (Index unit = 0; unit < outputs_; ++unit) {
      Vector<T> sum = splat<T>(0);
      for (Index row = 0, at = unit * stride_; row < padded_rows_; row += lanes<T>, at += lanes<T>) {
        const Vector<T> z = load(last_ + at), target = load(spare_ + at);
        const Vector<T> held = hn::Min(z, splat<T>(poisson_knee)), mean = exp_of<T>(held), error = mean - target;
        const Vector<T> wanted = log_of<T>(hn::Max(target, splat(std::numeric_limits<T>::min())));
        sum = hn::MulAdd(weights_at(row), hn::MulAdd(target, wanted - z, hn::MulAdd(mean, z - held, error)), sum);
        store(activation_backward<T>(activation, scale * weights_at(row) * error, z), last_ + at);
      }
      loss += sum_of<T>(sum);
    }
    return loss;
  }

  void poisson_hessian() const {
    const Activation activation = shape_.layers.back().activation;
    const Vector<T> scale = splat(1 / static_cast<T>(shape_.mean_rows()));
    for (Index unit = 0; unit < outputs_; ++unit) {
      for (Index row = 0, at = unit * stride_; row < padded_rows_; row += lanes<T>, at += lanes<T>) {
        const Vector<T> z = load(last_ + at);
        const Vector<T> b = scale * weights_at(row) * exp_of<T>(hn::Min(z, splat<T>(poisson_knee)));
        store(activation_backward<T>(activation, b * load(last_ + to_changes_ + at), z), last_ + at);
      }
    }
  }

  Vector<T> greatest_output(Index row) const {
    Vector<T> top = load(last_ + row);
    for (Index at = row; at < outputs_ * stride_; at += stride_) top = hn::Max(top, load(last_ + at));
    return top;
  }

  double cross_entropy_loss() const {
    const Activation activation = shape_.layers.back().activation;
    const Index end = outputs_ * stride_;
    double loss = 0;
    for (Index row = 0; row < padded_rows_; row += lanes<T>) {
      const Vector<T> top = greatest_output(row);
      Vector<T> exponentials = splat<T>(0);
      Vector<T> mass = exponentials;  // The sum of the targets.
      Vector<T> shortfall = exponentials;
      for (Index at = row; at < end; at += stride_) {
        const Vector<T> below_top = load(last_ + at) - top;
        exponentials = exponentials + exp_of<T>(below_top);
        mass = mass + load(spare_ + at);
        shortfall = hn::NegMulAdd(load(spare_ + at), below_top, shortfall);
      }
      loss += sum_of<T>(weights_at(row) * hn::MulAdd(mass, log_of<T>(exponentials), shortfall));

      const Vector<T> scale = weights_at(row) * splat(1 / static_cast<T>(shape_.mean_rows()));
      const Vector<T> share = mass / exponentials;
      for (Index at = row; at < end; at += stride_) {
        const Vector<T> y = load(last_ + at);
        store(activation_backward<T>(activation, scale * hn::MulSub(exp_of<T>(y - top), share, load(spare_ + at)), y),
              last_ + at);
      }
    }
    return loss;
  }

  void cross_entropy_hessian() const {
    const Activation activation = shape_.layers.back().activation;
    const Index end = outputs_ * stride_;
    const T* changes = last_ + to_changes_;
    for (Index row = 0; row < padded_rows_; row += lanes<T>) {
      const Vector<T> top = greatest_output(row);
      Vector<T> exponentials = splat<T>(0);
      Vector<T> total = exponentials;
      for (Index at = row; at < end; at += stride_) {
        const Vector<T> odds = exp_of<T>(load(last_ + at) - top);
        store(odds, spare_ + at);
        exponentials = exponentials + odds;
        total = hn::MulAdd(odds, load(changes + at), total);
      }
      const Vector<T> mean = total / exponentials;
      const Vector<T> scale = weights_at(row) / (exponentials * splat(static_cast<T>(shape_.mean_rows())));
      for (Index at = row; at < end; at += stride_) {
        store(activation_backward<T>(activation, scale * load(spare_ + at) * (load(changes + at) - mean),
                                     load(last_ + at)),
              last_ + at);
      }
    }
  }

  void add_gradient(const DenseLayer& layer, const T* in, const T* deltas, T* gradient) const {
    T* of_weights = gradient + layer.first_parameter;
    if (part_.blas != nullptr && is_wide(layer)) {
      part_.blas->multiply(HostGemm<T>{layer.units, layer.inputs, padded_rows_, deltas, stride_, false, in, stride_,
                                       true, of_weights, layer.inputs, 1, 1});
    } else {
      add_dots(deltas, layer.units, in, layer.inputs, stride_, padded_rows_, of_weights);
    }
    for (Index unit = 0; unit < layer.units; ++unit, deltas += stride_) {
      Vector<T> sum = splat<T>(0);
      for (Index row = 0; row < padded_rows_; row += 2 * lanes<T>) {
        sum = sum + (load(deltas + row) + load(deltas + row + lanes<T>));
      }
      gradient[layer.first_bias() + unit] += sum_of<T>(sum);
    }
  }

  void backward(T* gradient) const {
    T* deltas = last_;
    for (auto layer = shape_.layers.rbegin(); layer != shape_.layers.rend(); ++layer) {
      T* in = deltas - layer->inputs * stride_;
      apply_kept_slopes(*layer, deltas, deltas);
      add_gradient(*layer, in, deltas, gradient);
      if (in == values_) return replace_addends(deltas);
      multiply(*layer, weights_, true, deltas, spare_);
      const Activation activation = std::next(layer)->activation;
      for (Index unit = 0; unit < layer->inputs; ++unit) {
        const T* slopes = spare_ + unit * stride_;
        for (T *at = in + unit * stride_, *end = at + padded_rows_; at != end; at += panel, slopes += panel) {
#pragma GCC unroll 4
          for (Index i = 0; i < panel; i += lanes<T>)
            store(activation_backward<T>(activation, load(slopes + i), load(at + i)), at + i);
        }
      }
      deltas = in;
    }
  }

  const PassShape& shape_;
  const PassData& data_;
  const PassPart& part_;
  const T* weights_;
  Index outputs_;
  Index stride_;
  T* values_;         // The inputs, then each layer.
  T* last_;           // The last layer.
  T* spare_;          // Scratch space: the targets, and later each product of the backward pass.
  Index to_changes_;  // The offset from a value to its change.
  Index to_slopes_;   // The offset from a gated unit's value to its slope.
  Index first_row_ = 0;
  Index rows_ = 0;
  Index padded_rows_ = 0;
};

}  // namespace

void run_part(const PassShape& shape, const PassData& data, const PassPart& part) {
  with_real_type(shape.dtype, [&]<class T>() HWY_ATTR { Blocks<T>(shape, data, part).run(); });
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(run_part);

void run_blocks(const PassShape& shape, const PassData& data, const PassPart& part) {
  HWY_DYNAMIC_DISPATCH(run_part)(shape, data, part);
}

}  // namespace tandem
#endif
