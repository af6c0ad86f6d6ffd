// One number's periodic features. Vectors run along the rows, so that any count of waves fills them, and a row's result
// does not depend on its place. Include it after <hwy/foreach_target.h>.

#if defined(TANDEM_NN_EMBED_CPU_WAVES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_NN_EMBED_CPU_WAVES_INL_H
#undef TANDEM_NN_EMBED_CPU_WAVES_INL_H
#else
#define TANDEM_NN_EMBED_CPU_WAVES_INL_H
#endif

#include <algorithm>
#include <numbers>

#include "core/cosine-inl.h"
#include "nn/layers/activations-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

// Some rows of a matrix, from one of its columns on.
template <class T>
struct Columns {
  T* operator[](Index row) const { return values + row * stride; }

  // A column's values from `row` on, with zeros past the last row.
  HWY_INLINE Vector<T> gather(Index row, Index column) const {
    T own[lanes<T>] = {};
    for (Index i = 0; i < std::min<Index>(lanes<T>, rows - row); ++i) own[i] = (*this)[row + i][column];
    return load(own);
  }

  HWY_INLINE void scatter(Vector<T> vector, Index row, Index column) const {
    T own[lanes<T>];
    store(vector, own);
    for (Index i = 0; i < std::min<Index>(lanes<T>, rows - row); ++i) (*this)[row + i][column] = own[i];
  }

  T* values;
  Index stride, rows;
};

// A number's outputs are itself and then its mixes. The methods are those of Embedding.
template <class T>
class Waves {
 public:
  Waves(const T* parameters, Index waves, Index mixes) : parameters_(parameters), waves_(waves), mixes_(mixes) {}

  void forward(Columns<T> in, Columns<T> out) const {
    T* cosines = thread_work_space<T>(waves_ * lanes<T>);
    for (Index row = 0; row < in.rows; row += lanes<T>) {
      const Vector<T> x = in.gather(row, 0);
      out.scatter(x, row, 0);
      for (Index j = 0; j < waves_; ++j) store(wave(j, x).cosine, cosines + j * lanes<T>);
      for (Index m = 0; m < mixes_; ++m) out.scatter(mix(parameters_, m, cosines), row, 1 + m);
    }
  }

  // Leaves the change of the number itself alone.
  void jvp(const T* direction, Columns<T> in, Columns<T> change) const {
    T* cosines = thread_work_space<T>(2 * waves_ * lanes<T>);
    T* changes = cosines + waves_ * lanes<T>;
    for (Index row = 0; row < in.rows; row += lanes<T>) {
      const Vector<T> x = in.gather(row, 0);
      for (Index j = 0; j < waves_; ++j) {
        const CosineAndSine<T> at = wave(j, x);
        store(at.cosine, cosines + j * lanes<T>);
        store(splat(-turn) * at.sine * turns(direction, j, x), changes + j * lanes<T>);
      }
      for (Index m = 0; m < mixes_; ++m) {
        change.scatter(mix(direction, m, cosines) + mix(parameters_, m, changes), row, 1 + m);
      }
    }
  }

  void vjp(Columns<T> in, Columns<T> deltas, Columns<T> in_deltas) const {
    T* own = thread_work_space<T>(mixes_ * lanes<T>);
    for (Index row = 0; row < in.rows; row += lanes<T>) {
      const Vector<T> x = in.gather(row, 0);
      gather_mixes(deltas, row, own);
      Vector<T> sum = deltas.gather(row, 0);
      for (Index j = 0; j < waves_; ++j)
        sum = hn::MulAdd(splat(parameters_[j]), slope_by_turns(j, wave(j, x), own), sum);
      in_deltas.scatter(sum, row, 0);
    }
  }

  void add_gradient(Columns<T> in, Columns<T> deltas, T* gradient) const {
    constexpr Index rows_per_sum = 1024;  // Sums of sums round less than one long sum.
    const Index count = (2 + mixes_) * waves_;
    T* sums = thread_work_space<T>((count + mixes_) * lanes<T>);
    T* own = sums + count * lanes<T>;
    for (Index begin = 0; begin < in.rows; begin += rows_per_sum) {
      std::fill(sums, own, 0);
      for (Index row = begin; row < std::min(in.rows, begin + rows_per_sum); row += lanes<T>) {
        const Vector<T> x = in.gather(row, 0);
        gather_mixes(deltas, row, own);
        for (Index j = 0; j < waves_; ++j) {
          const CosineAndSine<T> at = wave(j, x);
          const Vector<T> slope = slope_by_turns(j, at, own);
          add_product(slope, x, sums + j * lanes<T>);
          add_product(slope, splat<T>(1), sums + (waves_ + j) * lanes<T>);
          for (Index m = 0; m < mixes_; ++m)
            add_product(load(own + m * lanes<T>), at.cosine, sums + place(m, j) * lanes<T>);
        }
      }
      for (Index i = 0; i < count; ++i) gradient[i] += sum_of<T>(load(sums + i * lanes<T>));
    }
  }

 private:
  static constexpr T turn = 2 * std::numbers::pi_v<T>;

  Index place(Index m, Index j) const { return (2 + m) * waves_ + j; }

  HWY_INLINE Vector<T> turns(const T* parameters, Index j, Vector<T> x) const {
    return hn::MulAdd(splat(parameters[j]), x, splat(parameters[waves_ + j]));
  }

  HWY_INLINE CosineAndSine<T> wave(Index j, Vector<T> x) const {
    return cosine_and_sine_of_turns<T>(turns(parameters_, j, x));
  }

  // `terms` has a vector for each wave.
  HWY_INLINE Vector<T> mix(const T* parameters, Index m, const T* terms) const {
    Vector<T> sum = splat<T>(0);
    for (Index j = 0; j < waves_; ++j)
      sum = hn::MulAdd(splat(parameters[place(m, j)]), load(terms + j * lanes<T>), sum);
    return sum;
  }

  HWY_INLINE void gather_mixes(Columns<T> deltas, Index row, T* to) const {
    for (Index m = 0; m < mixes_; ++m) store(deltas.gather(row, 1 + m), to + m * lanes<T>);
  }

  // The derivative by a wave's angle in turns. `deltas` has a vector for each mix.
  HWY_INLINE Vector<T> slope_by_turns(Index j, const CosineAndSine<T>& at, const T* deltas) const {
    Vector<T> sum = splat<T>(0);
    for (Index m = 0; m < mixes_; ++m)
      sum = hn::MulAdd(splat(parameters_[place(m, j)]), load(deltas + m * lanes<T>), sum);
    return splat(-turn) * at.sine * sum;
  }

  static HWY_INLINE void add_product(Vector<T> a, Vector<T> b, T* sum) { store(hn::MulAdd(a, b, load(sum)), sum); }

  const T* parameters_;
  Index waves_, mixes_;
};

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
