#include "device/peak.h"

#include <numeric>

#include "core/stopwatch.h"
#include "core/threads.h"
#include "device/buffer.h"
#include "device/launch.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "device/peak.cpp"
#include <hwy/foreach_target.h>

#include "core/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {
namespace {

// The CPU's version of peak.cl. Returns the count of operations, and adds to `out` so that none is optimised away.
double multiply_add(float factor, float* out) {
  constexpr int chains = 12;
  constexpr int steps = 1 << 20;
  Vector<float> sums[chains];
  for (int i = 0; i < chains; ++i) sums[i] = splat(static_cast<float>(i));
  for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (Vector<float>& sum : sums) sum = hn::MulAdd(sum, splat(factor), splat(1.0F));
  }
  for (const Vector<float>& sum : sums) *out += sum_of<float>(sum);
  return 2.0 * chains * steps * lanes<float>;
}

}  // namespace
}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(multiply_add);

namespace {

double run_on_cpu() {
  std::vector<float> sums(std::size_t{4} * thread_limit());
  std::vector<double> counts(sums.size());
  parallel_for(std::ssize(sums), [&](Index i) { counts[i] = HWY_DYNAMIC_DISPATCH(multiply_add)(0.5F, &sums[i]); });
  return std::accumulate(counts.begin(), counts.end(), 0.0);
}

double run_on_gpu(const Device& device) {
  constexpr Index chains = 16;
  constexpr Index steps = 4096;
  const Grid grid{Index{device.info().is_gpu ? 32 : 1} * device.info().compute_units, group_size};
  const Buffer out(device, grid.groups * group_size * sizeof(float), "measuring the peak");
  Program program("device/peak.cl", Dtype::float32);
  program.define("CHAINS", chains).define("STEPS", steps);
  gpu_of(device).kernel(program, "multiply_add")(grid, 0.5, DevicePointer{out.allocation()});
  device.synchronize();
  return static_cast<double>(2 * chains * steps * grid.groups * group_size);
}

}  // namespace

double measure_peak(const Device& device) {
  double best = 0;
  for (int run = 0; run < 5; ++run) {
    const Stopwatch watch;
    const double operations = device.is_cpu() ? run_on_cpu() : run_on_gpu(device);
    best = std::max(best, operations / watch.seconds());
  }
  return best;
}

}  // namespace tandem
#endif
