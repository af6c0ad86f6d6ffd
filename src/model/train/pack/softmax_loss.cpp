// Scoring held-out rows is most of the host's work in a training on a GPU. A vector holds one class of several rows.

#include "model/train/pack/softmax_loss.h"

#include <array>
#include <cmath>

#include "core/dispatch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "model/train/pack/softmax_loss.cpp"
#include <hwy/foreach_target.h>

#include "core/exponential-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {
namespace {

void softmax_losses_on_vectors(const double* logits, const double* wanted, Index classes, double factor,
                               std::span<LossCurve> curves) {
  constexpr Index block = 64;
  std::vector<float> z(classes * block), y(classes * block);  // As [class][row].
  std::array<float, block> totals{}, owns{}, means{}, variances{};
  for (Index first = 0; first < std::ssize(curves); first += block) {
    const Index rows = std::min(block, std::ssize(curves) - first);
    for (Index label = 0; label < classes; ++label) {
      for (Index row = 0; row < rows; ++row) {
        z[label * block + row] = static_cast<float>(logits[(first + row) * classes + label]);
        y[label * block + row] = static_cast<float>(wanted[(first + row) * classes + label]);
      }
    }
    for (Index row = 0; row < rows; row += lanes<float>) {
      Vector<float> top = load(&z[row]);
      for (Index label = 1; label < classes; ++label) top = hn::Max(top, load(&z[label * block + row]));
      Vector<float> total = splat(0.0F), own = total, sum = total, squares = total;
      for (Index label = 0; label < classes; ++label) {
        const Vector<float> below = load(&z[label * block + row]) - top;
        const Vector<float> odds = exp_of<float>(below * splat(static_cast<float>(factor)));
        total = total + odds;
        own = hn::MulAdd(load(&y[label * block + row]), below, own);
        sum = hn::MulAdd(odds, below, sum);
        squares = hn::MulAdd(odds * below, below, squares);
      }
      const Vector<float> mean = sum / total;
      store(total, &totals[row]);
      store(own, &owns[row]);
      store(mean, &means[row]);
      store(squares / total - mean * mean, &variances[row]);
    }
    for (Index row = 0; row < rows; ++row)
      curves[first + row] = {std::log(totals[row]) - factor * owns[row], means[row] - owns[row], variances[row]};
  }
}

}  // namespace
}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(softmax_losses_on_vectors);

std::vector<LossCurve> softmax_losses(std::span<const double> logits, std::span<const double> wanted, Index classes,
                                      double factor) {
  std::vector<LossCurve> curves(logits.size() / classes);
  HWY_DYNAMIC_DISPATCH(softmax_losses_on_vectors)(logits.data(), wanted.data(), classes, factor, curves);
  return curves;
}

}  // namespace tandem
#endif
