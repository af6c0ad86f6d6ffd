// One member of a pack on one core. A layer's values are [row][unit], so all three of its products run along the units
// with no sums across lanes, which a small batch could not repay.

#include "nn/pack/cpu/member.h"

#include <array>
#include <cmath>
#include <limits>

#include "core/arithmetic.h"
#include "core/dispatch.h"
#include "matrix/matrix.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/pack/cpu/member.cpp"
#include <hwy/foreach_target.h>

#include "matrix/cpu/tiles-inl.h"
#include "nn/layers/activations-inl.h"
#include "nn/pack/cpu/features-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {
namespace {

template <class real>
struct PackRules {
  using u32 = std::uint32_t;
#define OUTPUT_SPACE
#include "core/dialect-inl.h"
#include "nn/layers/activation_and_loss.cl"
#include "nn/pack/rules.cl"
};

// Calls finish(row, column, sums) for each vector of a (rows x depth) times b (depth x cols).
template <class T, class Finish>
HWY_INLINE void for_each_product(Strided<T> a, Index rows, Index depth, const T* b, Index b_stride, Index cols,
                                 const Finish& finish) {
  constexpr Index panel = Index{tile_vectors} * lanes<T>;
  Index col = 0;
  const auto in_panel = [&](Index row, int v, Vector<T> sums) HWY_ATTR { finish(row, col + v * lanes<T>, sums); };
  for (; col + panel - lanes<T> < cols; col += panel) multiply_panel<T>(a, rows, depth, b + col, b_stride, in_panel);
  for (; col < cols; col += lanes<T>) multiply_panel<T, 1>(a, rows, depth, b + col, b_stride, in_panel);
}

template <class T>
HWY_NOINLINE void set_product(Strided<T> a, Index rows, Index depth, const T* b, Index b_stride, Index cols, T* out,
                              Index out_stride) {
  for_each_product(a, rows, depth, b, b_stride, cols,
                   [=](Index row, Index col, Vector<T> sums) HWY_ATTR { store(sums, out + row * out_stride + col); });
}

// `out` has the stride of b.
template <class T>
HWY_NOINLINE void add_product(Strided<T> a, Index rows, Index depth, const T* b, Index stride, Index cols, T* out) {
  for_each_product(a, rows, depth, b, stride, cols, [=](Index row, Index col, Vector<T> sums) HWY_ATTR {
    store(sums + load(out + row * stride + col), out + row * stride + col);
  });
}

template <class T>
HWY_NOINLINE void multiply_by_product(Strided<T> a, Index rows, Index depth, const T* b, Index stride, Index cols,
                                      T* out) {
  for_each_product(a, rows, depth, b, stride, cols, [=](Index row, Index col, Vector<T> sums) HWY_ATTR {
    store(sums * load(out + row * stride + col), out + row * stride + col);
  });
}

// Both sides are padded to whole squares.
template <class T>
HWY_NOINLINE void transpose_padded(const T* from, Index rows, Index cols, Index from_stride, T* to, Index to_stride) {
  constexpr Index side = square_side<T>;
  for (Index col = 0; col < cols; col += side) {
    for (Index row = 0; row < rows; row += side)
      transpose_square(from + row * from_stride + col, from_stride, side, to + col * to_stride + row, to_stride);
  }
}

// dropout_draw() for consecutive numbers.
template <class T>
HWY_INLINE Vector<T> dropout_draws(std::uint32_t first) {
  const hn::Rebind<std::uint32_t, Tag<T>> words;
  auto number = (hn::Set(words, first) + hn::Iota(words, 0)) * hn::Set(words, DROPOUT_FIRST_FACTOR);
  number = hn::ShiftRight<8>(hn::Xor(number, hn::ShiftRight<15>(number)) * hn::Set(words, DROPOUT_SECOND_FACTOR));
  const auto draws = hn::BitCast(hn::Rebind<std::int32_t, Tag<T>>(), number);
  if constexpr (sizeof(T) == 4) {
    return hn::ConvertTo(Tag<T>(), draws);
  } else {
    return hn::PromoteTo(Tag<T>(), draws);
  }
}

template <class T>
class Member {
  using Rules = PackRules<T>;
  static constexpr Index feature_stride = TileFeatures<T>::stride;

 public:
  Member(const PackProblem& problem, const Matrix& weights, Index number)
      : problem_(problem),
        sizes_(problem.layout.sizes),
        member_(problem.members[number]),
        layers_(problem.layout.layers),
        weights_(host_data<T>(weights.row(number))),
        features_{problem.layout, weights_, problem.layout.features_of(member_.has_waves)} {
    layers_.front().inputs = features_.count;
    for (PackLayer& layer : std::span(layers_).first(layers_.size() - 1))
      layer.activation = static_cast<int>(member_.activation.value_or(static_cast<Activation>(layer.activation)));
    const Index of_features = features_.count * feature_stride;
    const Index of_units = Index{PACK_TILE} * problem.layout.padded_units();
    const Index of_first_deltas = pitch(layers_.front()) * feature_stride;
    gradient_ =
        thread_work_space<T>(sizes_.parameters + sizes_.biases + 2 * (of_features + of_units) + of_first_deltas);
    transposed_ = gradient_ + sizes_.parameters;
    features_.unscaled = transposed_ + sizes_.biases;
    features_.scaled = features_.unscaled + of_features;
    values_ = features_.scaled + of_features;
    deltas_ = values_ + of_units;
    first_deltas_ = deltas_ + of_units;
  }

  void train(const PackState& state, Index number, Index first_step, std::span<const double> rate_factors) {
    const Index batch = problem_.training.batch_rows;
    const Index kept = problem_.rows.order.size() - member_.held_rows;
    std::fill_n(gradient_, sizes_.parameters, 0);
    for (Index step = first_step; const double factor : rate_factors) {
      for (const PackLayer& layer : std::span(layers_).subspan(1)) {
        transpose_padded(weights_ + layer.weights, PACK_PITCH(layer.inputs), layer.units, pitch(layer),
                         transposed_ + layer.weights, PACK_PITCH(layer.inputs));
      }
      for (Index first = 0; first < batch; first += PACK_TILE) {
        load_rows(std::min<Index>(PACK_TILE, batch - first), [&](Index row) {
          return Rules::drawn_place(member_.seed, step * batch + first + row, kept, member_.held_begin,
                                    member_.held_rows);
        });
        forward(static_cast<T>(member_.dropout), step, first);
        host_data<T>(state.losses)[number] += apply_loss();
        backward();
      }
      update(host_data<T>(state.means.row(number)), host_data<T>(state.squares.row(number)), step++, factor);
    }
  }

  void predict(const Matrix& outputs) {
    const Index rows = std::min(outputs.rows(), member_.held_rows);
    const PackLayer& last = layers_.back();
    for (Index first = 0; first < rows; first += PACK_TILE) {
      load_rows(std::min<Index>(PACK_TILE, rows - first), [&](Index row) { return member_.held_begin + first + row; });
      forward(0, 0, 0);
      for (Index row = 0; row < rows_; ++row)
        std::copy_n(values_of(last) + row * pitch(last), last.units,
                    host_data<T>(outputs) + (first + row) * last.units);
    }
  }

 private:
  static Index pitch(const PackLayer& layer) { return PACK_PITCH(layer.units); }
  T* values_of(const PackLayer& layer) const { return values_ + Index{PACK_TILE} * layer.units_before; }
  // Going forward, these hold each value's derivative by its sum.
  T* deltas_of(const PackLayer& layer) const { return deltas_ + Index{PACK_TILE} * layer.units_before; }

  Strided<T> inputs_of(std::size_t layer) const {
    if (layer == 0) return {features_.scaled, 1, feature_stride};
    return {values_of(layers_[layer - 1]), pitch(layers_[layer - 1]), 1};
  }

  // The last row repeats, up to a whole vector.
  template <class PlaceOf>
  void load_rows(Index rows, const PlaceOf& place_of) {
    const auto& [inputs, targets, order] = problem_.rows;
    const T* const all_inputs = host_data<T>(inputs);
    const T* const all_targets = host_data<T>(targets);
    const auto* const row_at = host_data<std::int32_t>(order);
    rows_ = rows;
    features_.rows = round_up(rows, 16);
    for (Index i = 0; i < features_.rows; ++i) {
      const Index row = row_at[place_of(std::min(i, rows - 1))];
      __builtin_prefetch(features_.inputs[i] = all_inputs + row * inputs.cols());
      __builtin_prefetch(targets_[i] = all_targets + row * targets.cols());
    }
  }

  void forward(T dropout, Index step, Index first_row) {
    features_.forward();
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      const PackLayer& layer = layers_[i];
      set_product(inputs_of(i), features_.rows, layer.inputs, weights_ + layer.weights, pitch(layer), layer.units,
                  values_of(layer), pitch(layer));
      const std::uint32_t key =
          Rules::dropout_key(member_.seed, step, narrow(i)) + static_cast<std::uint32_t>(first_row * pitch(layer));
      with_activation_and_slope<T>(static_cast<Activation>(layer.activation), [&](auto f) HWY_ATTR {
        if (dropout > 0 && i + 1 < layers_.size()) return activate<true>(layer, f, dropout, key);
        activate<false>(layer, f, 0, key);
      });
    }
  }

  template <bool drops, class Function>
  HWY_NOINLINE void activate(const PackLayer& layer, Function f, T dropout, std::uint32_t key) const {
    T* const values = values_of(layer);
    T* const slopes = deltas_of(layer);
    const Vector<T> threshold = splat(dropout * (1 << 24));
    const Index stride = pitch(layer), end = features_.rows * stride;
    for (Index unit = 0; unit < layer.units; unit += lanes<T>) {
      const Vector<T> bias = load(weights_ + layer.biases + unit);
      const Vector<T> gain = hn::IfThenElseZero(hn::FirstN(Tag<T>(), layer.units - unit), splat(1 / (1 - dropout)));
      for (Index at = unit; at < end; at += stride) {
        const Activated<T> result = f(load(values + at) + bias);
        const Vector<T> factor = drops ? hn::IfThenZeroElse(hn::Lt(dropout_draws<T>(key + at), threshold), gain) : gain;
        store(factor * result.value, values + at);
        store(factor * result.slope, slopes + at);
      }
    }
  }

  // Returns the tile's share of the batch's mean loss.
  T apply_loss() const {
    const PackLayer& last = layers_.back();
    const RowLoss& loss = problem_.training.loss;
    const typename Rules::LossRule rule{static_cast<int>(loss.kind), loss.is_weighted, static_cast<T>(loss.delta)};
    const T scale = 1 / static_cast<T>(problem_.training.batch_rows);
    T sum = 0;
    for (Index row = 0; row < features_.rows; ++row) {
      T* const outputs = values_of(last) + row * pitch(last);
      T* const deltas = deltas_of(last) + row * pitch(last);
      if (row < rows_) sum += Rules::row_loss(rule, Rules::LINEAR, outputs, targets_[row], last.units, scale);
      for (Index i = 0; i < last.units; ++i) deltas[i] = row < rows_ ? deltas[i] * outputs[i] : 0;
    }
    return scale * sum;
  }

  void backward() {
    const Index rows = features_.rows;
    for (std::size_t i = layers_.size(); i-- > 0;) {
      const PackLayer& layer = layers_[i];
      const T* const deltas = deltas_of(layer);
      const Strided<T> in = inputs_of(i);
      add_product<T>({in.values, in.col_stride, in.row_stride}, layer.inputs, rows, deltas, pitch(layer), layer.units,
                     gradient_ + layer.weights);
      const T one = 1;
      add_product<T>({&one, 0, 0}, 1, rows, deltas, pitch(layer), layer.units, gradient_ + layer.biases);
      if (i == 0) break;
      multiply_by_product<T>({deltas, pitch(layer), 1}, rows, layer.units, transposed_ + layer.weights,
                             PACK_PITCH(layer.inputs), layer.inputs, deltas_of(layers_[i - 1]));
    }
    const PackLayer& first = layers_.front();
    transpose_padded(deltas_of(first), rows, first.units, pitch(first), first_deltas_, feature_stride);
    set_product<T>({weights_ + first.weights, pitch(first), 1}, first.inputs, first.units, first_deltas_,
                   feature_stride, rows, features_.scaled, feature_stride);
    features_.backward(gradient_);
  }

  // Takes a step, and clears the gradient.
  void update(T* means, T* squares, Index step, double rate_factor) const {
    const PackTraining& training = problem_.training;
    const double correction = training.correction(step);
    const auto update_run = [&](Index begin, Index end, double multiple, double decay, double l2) {
      const double rate = member_.rate * rate_factor * multiple;
      update_weights(weights_ + begin, means + begin, squares + begin, gradient_ + begin, end - begin,
                     static_cast<T>(rate * correction), static_cast<T>(1 - rate * decay), static_cast<T>(l2));
    };
    for (const PackLayer& layer : layers_)
      update_run(layer.weights, layer.weights + layer.inputs * pitch(layer), 1, member_.decay, training.l2);
    update_run(sizes_.biases, sizes_.scales, 1, 0, training.l2);
    update_run(sizes_.scales, sizes_.first_wave, training.rate_of_scales(), 0, 0);
    if (member_.has_waves) update_run(sizes_.first_wave, sizes_.tables, training.wave_rate, 0, 0);
    update_run(sizes_.tables, sizes_.parameters, 1, member_.decay, training.l2);
  }

  HWY_NOINLINE void update_weights(T* HWY_RESTRICT weights, T* HWY_RESTRICT means, T* HWY_RESTRICT squares,
                                   T* HWY_RESTRICT gradient, Index count, T step, T shrink, T l2) const {
    const auto beta1 = static_cast<T>(problem_.training.beta1);
    const auto beta2 = static_cast<T>(problem_.training.beta2);
    for (Index i = 0; i < count; ++i) {
      Rules::adamw(weights + i, means + i, squares + i, gradient[i] + l2 * weights[i], step, shrink, beta1, beta2);
      gradient[i] = 0;
    }
  }

  const PackProblem& problem_;
  const PackSizes& sizes_;
  const PackMember& member_;
  std::vector<PackLayer> layers_;
  T* weights_;
  TileFeatures<T> features_;
  std::array<const T*, PACK_TILE> targets_ = {};
  Index rows_ = 0;
  T* gradient_;
  T* transposed_;  // The weights as [unit][input], from the second layer on.
  T* values_;
  T* deltas_;
  T* first_deltas_;  // The first layer's as [unit][row].
};

}  // namespace

void train_on_vectors(const PackProblem& problem, const PackState& state, Index member, Index first_step,
                      std::span<const double> rate_factors) {
  with_real_type(state.weights.dtype(), [&]<class T>() HWY_ATTR {
    Member<T>(problem, state.weights, member).train(state, member, first_step, rate_factors);
  });
}

void predict_on_vectors(const PackProblem& problem, const Matrix& weights, Index member, const Matrix& outputs) {
  with_real_type(weights.dtype(), [&]<class T>() HWY_ATTR { Member<T>(problem, weights, member).predict(outputs); });
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(train_on_vectors);
HWY_EXPORT(predict_on_vectors);

void train_member(const PackProblem& problem, const PackState& state, Index member, Index first_step,
                  std::span<const double> rate_factors) {
  HWY_DYNAMIC_DISPATCH(train_on_vectors)(problem, state, member, first_step, rate_factors);
}

void predict_member(const PackProblem& problem, const Matrix& weights, Index member, const Matrix& outputs) {
  HWY_DYNAMIC_DISPATCH(predict_on_vectors)(problem, weights, member, outputs);
}

}  // namespace tandem
#endif
