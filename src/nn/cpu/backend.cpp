#include <numeric>

#include "core/dispatch.h"
#include "core/parallel.h"
#include "matrix/access.h"
#include "nn/cpu/blocks.h"

namespace tandem {
namespace {

class CpuPass final : public Pass {
 public:
  explicit CpuPass(PassShape shape) : shape_(std::move(shape)) {
    // Parts are enough for many threads, unless that would make them too small or their gradients too large.
    constexpr Index gradient_values = Index{1} << 23;
    constexpr Index least_work = Index{1} << 17;
    const Index parameters = shape_.parameters();
    const Index most_parts = std::clamp<Index>(gradient_values / parameters, 4, 64);
    part_rows_ = round_up(std::max(ceil_div(shape_.rows, most_parts), ceil_div(least_work, parameters)), block_unit);
    if (std::ranges::any_of(shape_.layers, is_wide)) blas_ = Blas::find();
  }

  Index loss_parts() const override { return ceil_div(shape_.rows, part_rows_); }
  Index gradient_parts() const override { return loss_parts(); }

  void run(const PassData& data) override {
    const Index block_rows = std::min(part_rows_, 4 * block_unit);
    const Blas::SingleThreaded single_threaded(blas_);
    parallel_blocks(shape_.rows, part_rows_, [&](Index begin, Index end) {
      run_blocks(shape_, data, {begin / part_rows_, begin, end, block_rows, blas_});
    });
  }

 private:
  PassShape shape_;
  Index part_rows_;
  Blas* blas_ = nullptr;
};

class CpuNetworkBackend final : public NetworkBackend {
  std::unique_ptr<Pass> make_pass(const PassShape& shape) const override { return std::make_unique<CpuPass>(shape); }

  void penalize(const Matrix& weights, double l2, const Evaluation& parts) const override {
    with_real_type(weights.dtype(), [&]<class T>() {
      parallel_blocks(weights.cols(), weights_per_penalty_part, [&](Index begin, Index end) {
        const T* first = host_data<T>(weights) + begin;
        const T* last = host_data<T>(weights) + end;
        const double squares = std::transform_reduce(first, last, first, 0.0);
        host_data<T>(parts.loss)[begin / weights_per_penalty_part] = static_cast<T>(l2 / 2 * squares);
        if (parts.gradient.empty()) return;
        std::transform(first, last, host_data<T>(parts.gradient) + begin,
                       [factor = static_cast<T>(l2)](T w) { return factor * w; });
      });
    });
  }
};

}  // namespace

const NetworkBackend& cpu_network_backend() {
  static const CpuNetworkBackend backend;
  return backend;
}

}  // namespace tandem
