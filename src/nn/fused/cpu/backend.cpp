#include <numeric>

#include "core/dispatch.h"
#include "core/threads.h"
#include "matrix/backend.h"
#include "matrix/matrix.h"
#include "nn/fused/cpu/blocks.h"

namespace tandem {
namespace {

class CpuPass final : public NetworkPass {
 public:
  explicit CpuPass(PassShape shape) : shape_(std::move(shape)) {
    // There are enough parts for many threads, unless the parts would be too small or their gradients too large.
    constexpr Index gradient_values = Index{1} << 23;
    constexpr Index least_work = Index{1} << 17;
    const Index parameters = shape_.parameters();
    const Index most_parts = ceil_div(std::clamp<Index>(gradient_values / parameters, 4, 64), shape_.members);
    const Index least_rows =
        std::max(ceil_div(least_work, parameters), std::min(4 * block_unit, shape_.rows * shape_.members / 4));
    const Index parts = std::clamp<Index>(shape_.rows / least_rows, 1, most_parts);
    part_rows_ = round_up(ceil_div(shape_.rows, parts), block_unit);
    if (std::ranges::any_of(shape_.layers, is_wide)) blas_ = Blas::find();
  }

  Index loss_parts() const override { return shape_.members * gradient_parts(); }
  Index gradient_parts() const override { return ceil_div(shape_.rows, part_rows_); }

  void run(const PassData& data) override {
    const Index block_rows = round_up(ceil_div(part_rows_, ceil_div(part_rows_, 5 * block_unit)), block_unit);
    const Blas::SingleThreaded single_threaded(blas_);
    parallel_for(loss_parts(), [&](Index number) {
      const Index begin = number / shape_.members * part_rows_;
      run_blocks(shape_, data, {number, begin, std::min(shape_.rows, begin + part_rows_), block_rows, blas_});
    });
  }

 private:
  PassShape shape_;
  Index part_rows_;
  Blas* blas_ = nullptr;
};

class CpuNetworkBackend final : public NetworkBackend {
  std::unique_ptr<NetworkPass> make_pass(const PassShape& shape) const override {
    return std::make_unique<CpuPass>(shape);
  }

  RepeatedProduct make_product() const override {
    return std::bind_front(&MatrixBackend::multiply, &cpu_matrix_backend());
  }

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
