// A pack on the CPU. Each member is a task that takes all its steps without waiting for the others, so that its
// weights, moments and gradient stay in one core's cache.

#include "core/subnormals.h"
#include "core/threads.h"
#include "nn/pack/cpu/member.h"

namespace tandem {
namespace {

class CpuPack final : public Pack {
 public:
  explicit CpuPack(PackProblem problem) : problem_(std::move(problem)) {}

  void train(const PackState& state, std::span<const Index> chosen, Index first_step,
             std::span<const double> rate_factors) override {
    parallel_for(std::ssize(chosen), [&](Index i) {
      // The moments of a weight without a gradient decay into subnormal numbers, which are slow.
      const SubnormalMode flush(true);
      train_member(problem_, state, chosen[i], first_step, rate_factors);
    });
  }

  Matrix held_out_outputs(const Matrix& weights, std::span<const Index> chosen, Index rows) override {
    Matrix outputs = weights.create(std::ssize(chosen) * rows, problem_.layout.sizes.outputs);
    parallel_for(std::ssize(chosen), [&](Index i) {
      predict_member(problem_, weights, chosen[i], outputs.slice(i * rows, (i + 1) * rows));
    });
    return outputs;
  }

 private:
  PackProblem problem_;
};

}  // namespace

std::unique_ptr<Pack> make_cpu_pack(PackProblem problem) { return std::make_unique<CpuPack>(std::move(problem)); }

}  // namespace tandem
