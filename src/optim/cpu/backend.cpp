#include "optim/backend.h"

#include <array>
#include <numeric>

#include "core/dispatch.h"
#include "core/threads.h"

namespace tandem {
namespace {

template <class T>
T sum_of(const Matrix& parts) {
  return static_cast<T>(std::accumulate(host_data<T>(parts), host_data<T>(parts) + parts.size(), 0.0));
}

// Returns whether the run goes on.
template <class T>
bool check_stopping_as(const RunState& run, const LossParts& losses) {
  using R = Rules<T>;
  auto& status = status_in<T>(run.statuses);
  if (status.stop != R::RUNNING) return false;
  T* entry = host_data<T>(run.history) + status.checks % run.history.rows() * 2;
  entry[0] = sum_of<T>(losses.training);
  entry[1] = sum_of<T>(losses.validation);
  const auto& [max_iterations, patience, target_loss, stagnation] = run.limits;
  status = R::check_stopping(status, {max_iterations, patience, T(target_loss), stagnation}, entry[0], entry[1]);
  if (R::is_best(status)) run.best_weights.copy_from(run.weights);
  return status.stop == R::RUNNING;
}

// Calls update(index of the first weight, summed gradients) on blocks of weights that stay in cache.
template <class T, class Update>
void for_each_gradient_block(const Matrix& parts, const Update& update) {
  constexpr Index block = 4096;
  parallel_blocks(parts.cols(), block, [&](Index begin, Index end) {
    std::array<T, block> sums;
    const T* part = host_data<T>(parts) + begin;
    std::copy_n(part, end - begin, sums.begin());
    for (Index i = 1; i < parts.rows(); ++i) {
      part += parts.cols();
      std::transform(part, part + (end - begin), sums.begin(), sums.begin(), std::plus());
    }
    update(begin, std::span<const T>(sums.data(), end - begin));
  });
}

class CpuSolverBackend final : public SolverBackend {
  void check_and_update(const RunState& run, const LossParts& losses, const Matrix& gradient,
                        const HostRules::UpdateRule& given, const Matrix& memory) const override {
    with_real_type(run.weights.dtype(), [&]<class T>() {
      using R = Rules<T>;
      const T last_loss = status_in<T>(run.statuses).loss;
      if (!check_stopping_as<T>(run, losses) || gradient.empty()) return;
      const bool loss_rose = status_in<T>(run.statuses).loss > last_loss;
      const typename R::UpdateRule rule{given.kind,      T(given.min_step),  T(given.max_step),
                                        T(given.growth), T(given.shrinkage), T(given.decay)};
      for_each_gradient_block<T>(gradient, [&](Index first, std::span<const T> sums) {
        T* weights = host_data<T>(run.weights) + first;
        T* steps = host_data<T>(memory) + first;
        T* gradients = steps + memory.cols();
        T* changes = gradients + memory.cols();
        for (std::size_t i = 0; i < sums.size(); ++i) {
          const auto next = R::next_update(rule, {steps[i], gradients[i], changes[i]}, weights[i], sums[i], loss_rose);
          steps[i] = next.step;
          gradients[i] = next.gradient;
          changes[i] = next.change;
          weights[i] = R::add_change(weights[i], next.change);
        }
      });
    });
  }

  void draw_batch(const HostRules::BatchRule& rule, const DescentState& state) const override {
    const Index step = ++*host_data<Index>(state.step);
    parallel_blocks(state.batch.cols(), 1024, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        host_data<Index>(state.batch)[i] = HostRules::row_in_batch(rule, step, i, state.batch.cols());
      }
    });
  }

  void descend(const RunState& run, const Matrix& gradient, const HostRules::DescentRule& given,
               const DescentState& state) const override {
    with_real_type(run.weights.dtype(), [&]<class T>() {
      using R = Rules<T>;
      if (status_in<T>(run.statuses).stop != R::RUNNING) return;
      for_each_gradient_block<T>(gradient, [&](Index first, std::span<const T> sums) {
        const T rate = T(given.rate) * *host_data<T>(state.rate_share);
        const typename R::DescentRule rule{given.is_adam,         rate,
                                           T(given.rate_decay),   T(given.first_decay),
                                           T(given.second_decay), T(given.epsilon),
                                           T(given.annealing),    given.is_nesterov};
        const auto size = R::step_size(rule, *host_data<Index>(state.step));
        const auto gain = static_cast<T>(1 / state.loss_scale);
        T* weights = host_data<T>(run.weights) + first;
        T* means = host_data<T>(state.moments) + first;
        T* squares = means + state.moments.cols();
        // With the choice of rule outside the loop, the compiler can use vectors.
        const auto update = [&](const auto& change) {
          for (std::size_t i = 0; i < sums.size(); ++i) weights[i] = R::add_change(weights[i], change(i));
        };
        if (rule.is_adam) {
          update([&](std::size_t i) { return R::adam_change(rule, size, gain * sums[i], means + i, squares + i); });
        } else {
          update([&](std::size_t i) { return R::sgd_change(rule, size, sums[i], means + i); });
        }
      });
    });
  }

  double dot(const Matrix& a, const Matrix& b) const override {
    const Index block = rows_per_task(1);
    std::vector<double> parts(ceil_div(a.size(), block));
    with_real_type(a.dtype(), [&]<class T>() {
      parallel_blocks(a.size(), block, [&](Index begin, Index end) {
        parts[begin / block] =
            std::transform_reduce(host_data<T>(a) + begin, host_data<T>(a) + end, host_data<T>(b) + begin, 0.0,
                                  std::plus(), std::multiplies<double>());
      });
    });
    return std::accumulate(parts.begin(), parts.end(), 0.0);
  }

  void sum_parts(const Matrix& parts, double factor, const Matrix& vector, const Matrix& out) const override {
    with_real_type(out.dtype(), [&]<class T>() {
      for_each_gradient_block<T>(parts, [&](Index first, std::span<const T> sums) {
        std::transform(sums.begin(), sums.end(), host_data<T>(vector) + first, host_data<T>(out) + first,
                       [by = static_cast<T>(factor)](T sum, T value) { return sum + by * value; });
      });
    });
  }
};

}  // namespace

const SolverBackend& cpu_solver_backend() {
  static const CpuSolverBackend backend;
  return backend;
}

}  // namespace tandem
