// The features of a tile of rows, and their gradient. Include it after <hwy/foreach_target.h>.

#if defined(TANDEM_NN_PACK_CPU_FEATURES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TANDEM_NN_PACK_CPU_FEATURES_INL_H
#undef TANDEM_NN_PACK_CPU_FEATURES_INL_H
#else
#define TANDEM_NN_PACK_CPU_FEATURES_INL_H
#endif

#include "core/cosine-inl.h"
#include "nn/pack/layout.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {

// Arrays are [feature][row], so that the vectors of waves run along the rows.
template <class T>
struct TileFeatures {
  static constexpr Index stride = PACK_TILE + 16;  // A power of two would put all features in the same cache sets.

  const PackLayout& layout;
  const T* weights;
  int count;
  T* unscaled;
  T* scaled;
  std::array<const T*, PACK_TILE> inputs = {};  // Each row's.
  Index rows = 0;                               // A multiple of the lanes.

  void forward() const {
    const PackSizes& sizes = layout.sizes;
    for (Index row = 0; row < rows; ++row) {
      for (int i = 0; i < sizes.own; ++i) unscaled[i * stride + row] = inputs[row][layout.sources[i].column];
    }
    for_each_embedded([&](Index at, Index parameter) { unscaled[at] = parameter < 0 ? 0 : weights[parameter]; });
    for (int number = 0; number < numbers(); ++number) mix_waves(number);
    for (int feature = 0; feature < count; ++feature) {
      const Vector<T> scale = splat(weights[sizes.scales + feature]);
      for (Index at = feature * stride, end = at + rows; at < end; at += lanes<T>)
        store(scale * load(unscaled + at), scaled + at);
    }
  }

  // Adds to the gradient of the scales, the tables and the waves. `scaled` must hold the loss's derivatives by it.
  void backward(T* gradient) const {
    const PackSizes& sizes = layout.sizes;
    for (int feature = 0; feature < count; ++feature) {
      const Vector<T> scale = splat(weights[sizes.scales + feature]);
      Vector<T> sum = splat<T>(0);
      for (Index at = feature * stride, end = at + rows; at < end; at += lanes<T>) {
        sum = hn::MulAdd(load(scaled + at), load(unscaled + at), sum);
        store(scale * load(scaled + at), scaled + at);
      }
      gradient[sizes.scales + feature] += sum_of<T>(sum);
    }
    for_each_embedded([&](Index at, Index parameter) {
      if (parameter >= 0) gradient[parameter] += scaled[at];
    });
    for (int number = 0; number < numbers(); ++number) add_wave_gradient(number, gradient);
  }

 private:
  int numbers() const { return count > layout.sizes.first_mix ? layout.sizes.numbers : 0; }
  Index first_mix_of(int number) const { return (layout.sizes.first_mix + number * PACK_MIXES) * stride; }

  // Calls body(place among the features, entry of a table) for all embeddings. An unknown category's entry is -1.
  template <class Body>
  HWY_INLINE void for_each_embedded(const Body& body) const {
    const PackSizes& sizes = layout.sizes;
    const Index size = sizes.embedding_size;
    for (int category = 0; category < sizes.categories; ++category) {
      const PackSource source = layout.sources[sizes.own + category];
      for (Index row = 0; row < rows; ++row) {
        const auto code = static_cast<Index>(inputs[row][source.column]);
        for (Index i = 0; i < size; ++i)
          body((sizes.own + category * size + i) * stride + row, code < 0 ? -1 : source.parameter + code * size + i);
      }
    }
  }

  void mix_waves(int number) const {
    const Index waves = layout.sizes.waves;
    const T* own = weights + layout.sources[number].parameter;
    for (Index row = 0; row < rows; row += lanes<T>) {
      const Vector<T> x = load(unscaled + number * stride + row);
      Vector<T> mixes[PACK_MIXES];
      for (Vector<T>& mix : mixes) mix = splat<T>(0);
      for (const T* wave = own; wave < own + waves; ++wave) {
        const Vector<T> cosine = cosine_and_sine_of_turns<T>(hn::MulAdd(splat(wave[0]), x, splat(wave[waves]))).cosine;
        for (int m = 0; m < PACK_MIXES; ++m) mixes[m] = hn::MulAdd(splat(wave[(2 + m) * waves]), cosine, mixes[m]);
      }
      for (int m = 0; m < PACK_MIXES; ++m) store(mixes[m], unscaled + first_mix_of(number) + m * stride + row);
    }
  }

  void add_wave_gradient(int number, T* gradient) const {
    const Index waves = layout.sizes.waves;
    const T* slopes = scaled + first_mix_of(number);
    for (Index at = layout.sources[number].parameter, end = at + waves; at < end; ++at) {
      Vector<T> sums[2 + PACK_MIXES];
      for (Vector<T>& sum : sums) sum = splat<T>(0);
      for (Index row = 0; row < rows; row += lanes<T>) {
        const Vector<T> x = load(unscaled + number * stride + row);
        const auto [cosine, sine] =
            cosine_and_sine_of_turns<T>(hn::MulAdd(splat(weights[at]), x, splat(weights[at + waves])));
        Vector<T> by_cosine = splat<T>(0);
        for (int m = 0; m < PACK_MIXES; ++m) {
          const Vector<T> slope = load(slopes + m * stride + row);
          sums[2 + m] = hn::MulAdd(slope, cosine, sums[2 + m]);
          by_cosine = hn::MulAdd(slope, splat(weights[at + (2 + m) * waves]), by_cosine);
        }
        sums[0] = hn::MulAdd(by_cosine * sine, x, sums[0]);
        sums[1] = hn::MulAdd(by_cosine, sine, sums[1]);
      }
      for (int i = 0; i < 2 + PACK_MIXES; ++i)
        gradient[at + i * waves] += (i < 2 ? -2 * std::numbers::pi_v<T> : 1) * sum_of<T>(sums[i]);
    }
  }
};

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
