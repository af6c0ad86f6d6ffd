// The parts of a batch normalisation that a convolution's epilogue shares. Include it after <hwy/foreach_target.h>.

#if defined(TANDEM_NN_CPU_NORMALIZATION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_NN_CPU_NORMALIZATION_INL_H
#undef TANDEM_NN_CPU_NORMALIZATION_INL_H
#else
#define TANDEM_NN_CPU_NORMALIZATION_INL_H
#endif

#include <cmath>
#include <limits>

#include "matrix/matrix.h"
#include "nn/layers/activations-inl.h"
#include "nn/staged/normalization.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

// normalization.cl as C++.
template <class real>
struct NormalizationRules {
#include "core/dialect-inl.h"
#include "nn/staged/normalization.cl"
};

// A vector's worth of channels, or the fewer that are left at the end. The other lanes read as zero.
template <class T>
struct ChannelRun {
  Index first, count;

  HWY_INLINE Vector<T> load_from(const T* place) const {
    if (count == lanes<T>) return load(place + first);
    T held[lanes<T>] = {};
    std::copy_n(place + first, count, held);
    return load(held);
  }
  HWY_INLINE void store_to(Vector<T> values, T* place) const {
    if (count == lanes<T>) return store(values, place + first);
    T held[lanes<T>];
    store(values, held);
    std::copy_n(held, count, place + first);
  }
  HWY_INLINE Vector<T> factor(const Normalization& own, int row) const {
    return load(host_data<T>(own.factors) + row * own.factors.cols() + first);
  }
  HWY_INLINE void add_to_tallies(Vector<T> sum, Vector<T> product_sum, const Matrix& tallies) const {
    T* const sums = host_data<T>(tallies);
    T* const product_sums = sums + tallies.cols() / 2;
    store_to(load_from(sums) + sum, sums);
    store_to(load_from(product_sums) + product_sum, product_sums);
  }
};

template <class T, class Visit>
HWY_INLINE void for_each_channel_run(Index channels, const Visit& visit) {
  for (Index first = 0; first < channels; first += lanes<T>)
    visit(ChannelRun<T>{first, std::min<Index>(lanes<T>, channels - first)});
}

// Turns `slopes`, the deltas of the values at some places, into `deltas` of y, and adds those to the one row of tallies.
template <class T>
void add_deltas_to_tallies(const Normalization& own, Index places, const T* sums, const T* slopes, T* deltas,
                           const Matrix& tallies) {
  const Index channels = own.channels();
  with_activation_and_slope<T>(own.activation, [&](auto activate) HWY_ATTR {
    for_each_channel_run<T>(channels, [&](const ChannelRun<T> run) HWY_ATTR {
      const Vector<T> scale = run.factor(own, NormalizationRules<T>::SCALE);
      const Vector<T> offset = run.factor(own, NormalizationRules<T>::OFFSET);
      Vector<T> delta_sum = splat<T>(0), product_sum = splat<T>(0);
      for (Index at = 0; at < places * channels; at += channels) {
        const Vector<T> y = hn::MulAdd(run.load_from(sums + at), scale, offset);
        const Vector<T> delta = run.load_from(slopes + at) * activate(y).slope;
        run.store_to(delta, deltas + at);
        delta_sum = delta_sum + delta;
        product_sum = hn::MulAdd(delta, y, product_sum);
      }
      run.add_to_tallies(delta_sum, product_sum, tallies);
    });
  });
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
