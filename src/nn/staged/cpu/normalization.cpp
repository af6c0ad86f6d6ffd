#include "nn/staged/normalization.h"

#include <array>

#include "core/arithmetic.h"
#include "core/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/staged/cpu/normalization.cpp"
#include <hwy/foreach_target.h>

#include "nn/staged/cpu/normalization-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {
namespace {

using Codes = NormalizationRules<float>;
static_assert(Codes::BATCH_STATISTICS == int(Statistics::batch) &&
              Codes::RUNNING_STATISTICS == int(Statistics::running) &&
              Codes::ADOPTED_STATISTICS == int(Statistics::adopted) && Codes::FACTOR_ROWS == factor_rows &&
              Codes::FACTOR_COLUMNS == factor_columns);

// Calls visit(offset, places) for blocks of places that stay in the L1 cache while each run of channels goes over them.
template <class Visit>
HWY_INLINE void for_each_block_of_places(const Normalization& own, const Matrix& sums, const Visit& visit) {
  const Index places = sums.size() / own.channels(), block = ceil_div(2048, own.channels());
  for (Index first = 0; first < places; first += block) visit(first * own.channels(), std::min(block, places - first));
}

template <class T>
std::array<double, 2> totals_of(const Matrix& tallies, Index channel) {
  std::array<double, 2> totals{};
  for (Index i = 0; i < 2 * tallies.rows(); ++i)
    totals[i % 2] += host_data<T>(tallies)[i * tallies.cols() / 2 + channel];
  return totals;
}

class CpuNormalizationBackend final : public NormalizationBackend {
  Index parts(Index /*places*/) const override { return 1; }

  void settle(const Normalization& own, Statistics statistics, double momentum, const Matrix& tallies,
              Index places) const override {
    with_real_type(tallies.dtype(), [&]<class T>() HWY_ATTR {
      const auto count = static_cast<double>(places);
      for (Index channel = 0; channel < own.channels(); ++channel) {
        const auto [sum, squares] = totals_of<T>(tallies, channel);
        NormalizationRules<T>::settle_channel(narrow(own.channels()), static_cast<int>(statistics),
                                              static_cast<T>(momentum), static_cast<T>(least_variance),
                                              static_cast<T>(sum / count), static_cast<T>(squares / count),
                                              host_data<T>(own.parameters) + channel,
                                              host_data<T>(own.running) + channel, host_data<T>(own.factors) + channel);
      }
    });
  }

  void apply(const Normalization& own, const Matrix& sums, const Matrix& values) const override {
    with_real_type(sums.dtype(), [&]<class T>() HWY_ATTR {
      const Index channels = own.channels();
      const T* const from = host_data<T>(sums);
      T* const to = host_data<T>(values);
      with_activation<T>(own.activation, [&](auto activate) HWY_ATTR {
        for_each_block_of_places(own, sums, [&](Index first, Index places) HWY_ATTR {
          for_each_channel_run<T>(channels, [&](const ChannelRun<T> run) HWY_ATTR {
            const Vector<T> scale = run.factor(own, Codes::SCALE), offset = run.factor(own, Codes::OFFSET);
            for (Index at = first; at < first + places * channels; at += channels)
              run.store_to(activate(hn::MulAdd(run.load_from(from + at), scale, offset)), to + at);
          });
        });
      });
    });
  }

  void tally_deltas(const Normalization& own, const Matrix& sums, const Matrix& deltas,
                    const Matrix& tallies) const override {
    with_real_type(sums.dtype(), [&]<class T>() HWY_ATTR {
      std::ranges::fill(tallies.values<T>(), 0);
      for_each_block_of_places(own, sums, [&](Index first, Index places) HWY_ATTR {
        T* const own_deltas = host_data<T>(deltas) + first;
        add_deltas_to_tallies<T>(own, places, host_data<T>(sums) + first, own_deltas, own_deltas, tallies);
      });
    });
  }

  void settle_deltas(const Normalization& own, Statistics statistics, const Matrix& tallies,
                     Index places) const override {
    with_real_type(tallies.dtype(), [&]<class T>() HWY_ATTR {
      for (Index channel = 0; channel < own.channels(); ++channel) {
        const auto [delta_sum, product_sum] = totals_of<T>(tallies, channel);
        NormalizationRules<T>::settle_channel_deltas(
            narrow(own.channels()), static_cast<int>(statistics), static_cast<T>(places), static_cast<T>(delta_sum),
            static_cast<T>(product_sum), host_data<T>(own.parameters) + channel, host_data<T>(own.gradient) + channel,
            host_data<T>(own.factors) + channel);
      }
    });
  }

  void apply_to_deltas(const Normalization& own, const Matrix& sums, const Matrix& deltas) const override {
    with_real_type(sums.dtype(), [&]<class T>() HWY_ATTR {
      const Index channels = own.channels();
      const T* const z = host_data<T>(sums);
      T* const to = host_data<T>(deltas);
      for_each_block_of_places(own, sums, [&](Index first, Index places) HWY_ATTR {
        for_each_channel_run<T>(channels, [&](const ChannelRun<T> run) HWY_ATTR {
          const Vector<T> scale = run.factor(own, Codes::SCALE), slope = run.factor(own, Codes::DELTA_SLOPE);
          const Vector<T> offset = run.factor(own, Codes::DELTA_OFFSET);
          for (Index at = first; at < first + places * channels; at += channels) {
            const Vector<T> through_statistics = hn::MulAdd(run.load_from(z + at), slope, offset);
            run.store_to(hn::MulAdd(run.load_from(to + at), scale, through_statistics), to + at);
          }
        });
      });
    });
  }
};

}  // namespace

const NormalizationBackend* normalization_on_vectors() {
  static const CpuNormalizationBackend backend;
  return &backend;
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(normalization_on_vectors);

const NormalizationBackend& cpu_normalization_backend() { return *HWY_DYNAMIC_DISPATCH(normalization_on_vectors)(); }

}  // namespace tandem
#endif
