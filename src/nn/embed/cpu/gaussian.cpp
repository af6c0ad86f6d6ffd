// A vector holds neighbouring units, so a row's values do not depend on the other rows.

#include "nn/embed/embedding.h"

#include "core/dispatch.h"
#include "core/threads.h"
#include "matrix/matrix.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/embed/cpu/gaussian.cpp"
#include <hwy/foreach_target.h>

#include "core/exponential-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {
namespace {

// A layer's parameters, or a direction of them, laid out for vectors. `unit` is a vector's first.
template <class T>
class UnitVectors {
 public:
  UnitVectors(const GaussianLayer& layer, const Matrix& parameters)
      : inputs_(layer.inputs), scales_(host_data<T>(parameters)), centres_(round_up(layer.units, lanes<T>) * inputs_) {
    const T* from = scales_ + layer.first_centre();
    for (Index unit = 0; unit < layer.units; ++unit) {
      T* const to = &centres_[(unit - unit % lanes<T>)*inputs_ + unit % lanes<T>];
      for (Index j = 0; j < inputs_; ++j) to[j * lanes<T>] = *from++;
    }
  }

  HWY_INLINE Vector<T> scale(Index j) const { return splat(scales_[j]); }
  HWY_INLINE Vector<T> centres(Index unit, Index j) const { return load(&centres_[unit * inputs_ + j * lanes<T>]); }
  HWY_INLINE Vector<T> gaps(const T* x, Index unit, Index j) const { return splat(x[j]) - centres(unit, j); }

  HWY_INLINE Vector<T> values(const T* x, Index unit) const {
    Vector<T> squares = splat<T>(0);
    for (Index j = 0; j < inputs_; ++j) {
      const Vector<T> t = scale(j) * gaps(x, unit, j);
      squares = hn::MulAdd(t, t, squares);
    }
    return exp_of<T>(splat<T>(-0.5) * squares);
  }

 private:
  Index inputs_;
  const T* scales_;
  std::vector<T> centres_;  // [vector][input][lane]
};

template <class T>
class CpuGaussians final : public Embedding {
 public:
  explicit CpuGaussians(const GaussianLayer& layer) : layer_(layer) {}

  void forward(const Matrix& weights, const Matrix& inputs, const Matrix& out) override {
    const UnitVectors<T> units(layer_, weights);
    fill_units(inputs, out, [&](const T* x, Index unit) HWY_ATTR { return units.values(x, unit); });
  }

  void jvp(const Matrix& weights, const Matrix& direction, const Matrix& inputs, const Matrix& change) override {
    const UnitVectors<T> units(layer_, weights), along(layer_, direction);
    fill_units(inputs, change, [&](const T* x, Index unit) HWY_ATTR {
      Vector<T> sum = splat<T>(0);
      for (Index j = 0; j < layer_.inputs; ++j) {
        const Vector<T> gap = units.gaps(x, unit, j);
        const Vector<T> fall = hn::NegMulAdd(along.scale(j), gap, units.scale(j) * along.centres(unit, j));
        sum = hn::MulAdd(units.scale(j) * gap, fall, sum);
      }
      return units.values(x, unit) * sum;
    });
  }

  void vjp(const Matrix& weights, const Matrix& inputs, const Matrix& deltas, const Matrix& in_deltas) override {
    const UnitVectors<T> units(layer_, weights);
    const T* const scales = host_data<T>(weights);
    parallel_blocks(inputs.rows(), task_rows(), [&](Index begin, Index end) HWY_ATTR {
      std::vector<T> factors(round_up(layer_.units, lanes<T>));
      for (Index row = begin; row < end; ++row) {
        const T* const x = row_of(inputs, row);
        for (Index unit = 0; unit < layer_.units; unit += lanes<T>)
          store(load_units(row_of(deltas, row), unit) * units.values(x, unit), &factors[unit]);
        for (Index j = 0; j < layer_.inputs; ++j) {
          Vector<T> sum = splat<T>(0);
          for (Index unit = 0; unit < layer_.units; unit += lanes<T>)
            sum = hn::MulAdd(load(&factors[unit]), units.gaps(x, unit, j), sum);
          row_of(in_deltas, row)[j] = -scales[j] * (scales[j] * sum_of<T>(sum));
        }
      }
    });
  }

  // A task owns a vector of units, so the order of sums is fixed.
  void add_gradient(const Matrix& weights, const Matrix& inputs, const Matrix& deltas, const Matrix& gradient,
                    bool is_first) override {
    const UnitVectors<T> units(layer_, weights);
    const Index count = layer_.inputs;
    Moments moments(round_up(layer_.units, lanes<T>) * count);
    parallel_for(ceil_div(layer_.units, lanes<T>), [&](Index vector) HWY_ATTR {
      for (Index begin = 0; begin < inputs.rows(); begin += strip_rows)
        add_moments(units, vector * lanes<T>, inputs, deltas, begin, moments);
    });
    T* const to = host_data<T>(gradient);
    if (is_first) std::fill_n(to, gradient.size(), 0);
    for (Index j = 0; j < count; ++j) {
      const double scale = host_data<T>(weights)[j];
      double squares = 0;
      for (Index at = j; at < layer_.units * count; at += count) {
        to[layer_.first_centre() + at] += static_cast<T>(scale * scale * moments[at].first);
        squares += moments[at].second;
      }
      to[j] -= static_cast<T>(scale * squares);
    }
  }

 private:
  // For each unit and input, the sums over the rows of delta * value * gap, and of delta * value * gap^2.
  using Moments = std::vector<std::pair<double, double>>;

  static constexpr Index strip_rows = 64;  // Longer sums are in float64.

  static T* row_of(const Matrix& matrix, Index row) { return host_data<T>(matrix) + row * matrix.cols(); }
  Index task_rows() const { return ceil_div(Index{1} << 17, layer_.end_parameter()); }

  // The lanes beyond the last unit are zero.
  HWY_INLINE Vector<T> load_units(const T* row, Index unit) const {
    if (unit + lanes<T> <= layer_.units) return load(row + unit);
    T rest[lanes<T>] = {};
    std::copy(row + unit, row + layer_.units, rest);
    return load(rest);
  }

  // Fills `out` with compute(a row's inputs, a vector's first unit).
  template <class Compute>
  void fill_units(const Matrix& inputs, const Matrix& out, const Compute& compute) const {
    parallel_blocks(inputs.rows(), task_rows(), [&](Index begin, Index end) HWY_ATTR {
      const Index units = layer_.units;
      for (Index row = begin; row < end; ++row) {
        const T* const x = row_of(inputs, row);
        T* const to = row_of(out, row);
        T rest[lanes<T>];
        for (Index unit = 0; unit < units; unit += lanes<T>)
          store(compute(x, unit), unit + lanes<T> <= units ? to + unit : rest);
        std::copy_n(rest, units % lanes<T>, to + units - units % lanes<T>);
      }
    });
  }

  void add_moments(const UnitVectors<T>& units, Index unit, const Matrix& inputs, const Matrix& deltas, Index begin,
                   Moments& moments) const {
    const Index rows = std::min(strip_rows, inputs.rows() - begin), count = layer_.inputs;
    const T* const x = row_of(inputs, begin);
    T factors[strip_rows][lanes<T>];
    for (Index row = 0; row < rows; ++row)
      store(load_units(row_of(deltas, begin + row), unit) * units.values(x + row * count, unit), factors[row]);
    for (Index j = 0; j < count; ++j) {
      Vector<T> first = splat<T>(0), second = first;
      for (Index row = 0; row < rows; ++row) {
        const Vector<T> gap = units.gaps(x + row * count, unit, j), term = load(factors[row]) * gap;
        first = first + term;
        second = hn::MulAdd(term, gap, second);
      }
      T sums[2][lanes<T>];
      store(first, sums[0]);
      store(second, sums[1]);
      for (Index lane = 0; lane < lanes<T>; ++lane) {
        moments[(unit + lane) * count + j].first += sums[0][lane];
        moments[(unit + lane) * count + j].second += sums[1][lane];
      }
    }
  }

  GaussianLayer layer_;
};

}  // namespace

std::unique_ptr<Embedding> make_vector_gaussians(const GaussianLayer& layer, Dtype dtype) {
  return with_real_type(dtype, [&]<class T>() HWY_ATTR -> std::unique_ptr<Embedding> {
    return std::make_unique<CpuGaussians<T>>(layer);
  });
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(make_vector_gaussians);

std::unique_ptr<Embedding> make_cpu_gaussians(const GaussianLayer& layer, Dtype dtype) {
  return HWY_DYNAMIC_DISPATCH(make_vector_gaussians)(layer, dtype);
}

}  // namespace tandem
#endif
