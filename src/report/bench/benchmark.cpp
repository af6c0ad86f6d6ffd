// Timing the workloads on each device, and tuning their launches.

#include <algorithm>
#include <map>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/progress.h"
#include "core/stopwatch.h"
#include "device/peak.h"
#include "report/bench/workloads.h"
#include "tandem/core/profile.h"
#include "tandem/report/internal/bench.h"

namespace tandem {
namespace {

class Bench {
 public:
  Bench(const BenchmarkOptions& options, const std::vector<std::string>& defaults)
      : options_(options), dtype_(options.compute.dtype.value_or(Dtype::float32)) {
    for (const std::string& name : options.workloads.empty() ? defaults : options.workloads) {
      workloads_.emplace_back(name, workload_named(name, dtype_, options.compute.tf32));
    }
    others_ = devices_beside_cpu(options.compute);
  }

  std::vector<BenchmarkResult> run() {
    std::vector<BenchmarkResult> results;
    for (const auto& [name, workload] : workloads_) {
      results.push_back(time(name, workload, Device()));
      for (const Device& device : others_) results.push_back(time(name, workload, device));
      ++done_;
    }
    return results;
  }

  std::vector<BenchmarkResult> tune() {
    if (others_.empty()) fail<DeviceError>("there is no device to tune; the CPU has no launches");
    for (const auto& [name, workload] : workloads_) {
      if (workload.network_rows == 0) fail<OptionError>("the workload {} has no network, and so nothing to tune", name);
    }
    std::vector<BenchmarkResult> results;
    for (const auto& [name, workload] : workloads_) {
      time(name, workload, Device());
      for (const Device& device : others_) std::ranges::copy(tune(name, workload, device), std::back_inserter(results));
      ++done_;
    }
    return results;
  }

 private:
  // A field of Tuning that the options set is not varied.
  std::vector<BenchmarkResult> tune(const std::string& name, const Workload& workload, const Device& device) {
    std::vector<BenchmarkResult> tried = {time(name, workload, device)};
    const auto vary = [&](std::optional<Index> Tuning::* field, std::initializer_list<Index> candidates) {
      if (device.tuning().*field) return;
      Tuning tuning = tried.front().device.tuning();
      for (const Index candidate : candidates) {
        tuning.*field = candidate;
        tried.push_back(time(name, workload, device.with_tuning(tuning)));
      }
      std::ranges::stable_sort(tried, {},
                               [](const BenchmarkResult& result) { return std::pair(!result.agrees, result.seconds); });
    };
    vary(&Tuning::group_size, {64, 128});
    vary(&Tuning::rows_per_launch, {ceil_div(workload.network_rows, 2), ceil_div(workload.network_rows, 8)});
    if (device.info().kind == DeviceKind::cuda) vary(&Tuning::iterations_per_launch, {1, 5, 25});
    return tried;
  }

  // Each workload must be timed on the CPU first, since other devices are compared with the CPU.
  BenchmarkResult time(const std::string& name, const Workload& workload, const Device& device) {
    const ProfilePhase phase(name, to_string(device));
    notify_progress(options_.progress, "timing", done_, std::ssize(workloads_));
    const Workload::Job job = workload.prepare(device);
    const auto timed = [&] {
      device.synchronize();
      const Stopwatch watch;
      job.run();
      device.synchronize();
      return watch.seconds();
    };
    BenchmarkResult result{.workload = name, .device = device, .first_seconds = timed()};
    std::vector<double> times;
    for (const Stopwatch watch; times.empty() || (times.size() < 21 && watch.seconds() < 0.5);)
      times.push_back(timed());
    std::ranges::sort(times);
    result.seconds = times[(times.size() - 1) / 2];

    if (device.is_cpu()) std::tie(cpu_seconds_, cpu_result_) = std::pair(result.seconds, job.result());
    result.speedup = cpu_seconds_ / result.seconds;
    result.agrees = workload.agree(cpu_result_, job.result());
    if (workload.operations > 0 && dtype_ == Dtype::float32) {
      result.share_of_peak = workload.operations / result.seconds / peak_of(device.info().is_gpu ? device : Device());
    }
    return result;
  }

  double peak_of(const Device& device) {
    const ProfilePhase phase("measure_peak");
    double& peak = peaks_[to_string(device)];
    if (peak == 0) peak = measure_peak(device);
    return peak;
  }

  const BenchmarkOptions& options_;
  Dtype dtype_;
  std::vector<std::pair<std::string, Workload>> workloads_;
  std::vector<Device> others_;
  std::map<std::string, double> peaks_;
  double cpu_seconds_ = 0;
  std::vector<double> cpu_result_;
  Index done_ = 0;
};

}  // namespace

std::string to_string(const Tuning& tuning) {
  std::string text;
  const auto add = [&](std::string_view option, const std::optional<Index>& value) {
    if (value) text += fmt::format("{}--{} {}", text.empty() ? "" : " ", option, *value);
  };
  add("group-size", tuning.group_size);
  add("rows-per-launch", tuning.rows_per_launch);
  add("iterations-per-launch", tuning.iterations_per_launch);
  return text.empty() ? "defaults" : text;
}

std::vector<BenchmarkResult> run_benchmark(const BenchmarkOptions& options) {
  return Bench(options, {"encog", "search", "product"}).run();
}

std::vector<BenchmarkResult> tune_launches(const BenchmarkOptions& options) { return Bench(options, {"encog"}).tune(); }

}  // namespace tandem
