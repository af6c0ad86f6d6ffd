#include "nn/staged/cpu/maxpool.h"

#include "core/dispatch.h"
#include "matrix/matrix.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/staged/cpu/maxpool.cpp"
#include <hwy/foreach_target.h>

#include "nn/layers/activations-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {
namespace {

// Calls visit(slot, offset) for each place of a window, in the order in which ties are broken.
template <class T, class Visit>
HWY_INLINE void for_each_slot(const Stage& stage, Index corner, const Visit& visit) {
  T slot = 0;
  for (Index x = 0; x < stage.kernel.x; ++x) {
    for (Index y = 0; y < stage.kernel.y; ++y)
      visit(splat(slot++), corner + (y * stage.input.width + x) * stage.input.channels);
  }
}

// Calls visit(output's offset, window's offset, greatest values, their slots) for each vector of outputs.
template <class T, class Visit>
HWY_INLINE void for_each_window(const Stage& stage, const Matrix& in, const Visit& visit) {
  const T* const inputs = host_data<T>(in);
  const auto [height, width, channels] = stage.output;
  for (Index line = 0, at = 0; line < in.rows() * height; ++line) {
    const Index top = line / height * stage.input.height + line % height * stage.kernel.y;
    for (Index x = 0; x < width; ++x) {
      const Index first = (top * stage.input.width + x * stage.kernel.x) * channels;
      for (Index corner = first; corner < first + channels; corner += lanes<T>, at += lanes<T>) {
        Vector<T> best = load(inputs + corner), winner = splat<T>(0);
        for_each_slot<T>(stage, corner, [&](Vector<T> slot, Index offset) HWY_ATTR {
          const Vector<T> value = load(inputs + offset);
          const auto wins = hn::Or(hn::Gt(value, best), hn::IsNaN(value));
          best = hn::IfThenElse(wins, value, best);
          winner = hn::IfThenElse(wins, slot, winner);
        });
        visit(at, corner, best, winner);
      }
    }
  }
}

}  // namespace

bool maxpool_vectors(const Stage& stage, StageMode mode, const Matrix& in, const Matrix& from, const Matrix& to) {
  return with_real_type(in.dtype(), [&]<class T>() HWY_ATTR {
    constexpr Index most_slots = 1 << 24;  // A float counts that far.
    if (stage.input.channels % lanes<T> != 0 || stage.kernel.y * stage.kernel.x > most_slots) return false;
    T* const results = host_data<T>(to);
    if (mode == StageMode::forward) {
      with_activation<T>(stage.activation, [&](auto activate) HWY_ATTR {
        for_each_window<T>(stage, in, [&](Index at, Index, Vector<T> best, Vector<T>) HWY_ATTR {
          store(activate(best), results + at);
        });
      });
      return true;
    }
    std::fill_n(results, to.size(), 0);  // Some rows and columns may fill no window.
    for_each_window<T>(stage, in, [&](Index at, Index corner, Vector<T> best, Vector<T> winner) HWY_ATTR {
      const Vector<T> delta = activation_backward<T>(stage.activation_below, load(host_data<T>(from) + at), best);
      for_each_slot<T>(stage, corner, [&](Vector<T> slot, Index offset) HWY_ATTR {
        store(hn::IfThenElseZero(hn::Eq(slot, winner), delta), results + offset);
      });
    });
    return true;
  });
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(maxpool_vectors);

bool maxpool_on_vectors(const Stage& stage, StageMode mode, const Matrix& in, const Matrix& from, const Matrix& to) {
  return stage.kind == ImageLayer::Kind::maxpool && mode != StageMode::jvp &&
         HWY_DYNAMIC_DISPATCH(maxpool_vectors)(stage, mode, in, from, to);
}

}  // namespace tandem
#endif
