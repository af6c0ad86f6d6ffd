// Encog's BenchmarkConcurrent: many small trainings, each on whichever executor is free.

#include <algorithm>

#include "core/fail.h"
#include "core/stopwatch.h"
#include "distributed/workers.h"
#include "report/bench/workloads.h"
#include "tandem/core/threads.h"
#include "tandem/report/internal/bench.h"

namespace tandem {
namespace {

constexpr Index job_count = 50;

struct Executor {
  std::string name;
  Device device;
  int threads;
};

// `expected` has each job's result. The first round fills it, and later rounds must agree with it.
ConcurrentRound run_round(std::string name, const std::vector<Executor>& executors, const BenchmarkOptions& options,
                          std::vector<std::vector<double>>& expected) {
  const Dtype dtype = options.compute.dtype.value_or(Dtype::float32);
  ConcurrentRound round{.name = std::move(name), .jobs = std::vector<ConcurrentJob>(job_count)};
  for (const Executor& executor : executors) {
    round.executors.push_back(executor.name);
    if (!executor.device.is_cpu()) concurrent_job(0, dtype).prepare(executor.device).run();  // Compiles kernels.
  }
  const auto time = [&](Index number, const Executor& executor) -> ConcurrentJob {
    const Stopwatch watch;
    const Workload workload = concurrent_job(number, dtype);
    const Workload::Job job = workload.prepare(executor.device);
    job.run();
    if (expected[number].empty()) expected[number] = job.result();
    return {executor.name, watch.seconds(), workload.agree(expected[number], job.result())};
  };
  const Stopwatch watch;
  share_jobs(std::ssize(executors), job_count, "timing", options.progress,
             [&](Index at, Index job, const ProgressCallback&) {
               with_thread_limit(executors[at].threads, [&] { round.jobs[job] = time(job, executors[at]); });
             });
  round.seconds = watch.seconds();
  if (std::ranges::count(round.jobs, "", &ConcurrentJob::executor) > 0) fail<Interrupted>("cancelled while timing");
  return round;
}

}  // namespace

std::vector<ConcurrentRound> run_concurrent_benchmark(const BenchmarkOptions& options) {
  const std::vector<Device> others = devices_beside_cpu(options.compute);
  std::vector<std::vector<double>> expected(job_count);
  std::vector<ConcurrentRound> results = {
      run_round("one job at a time", {{"cpu", Device(), thread_limit()}}, options, expected)};

  std::vector<Executor> executors;
  executors.reserve(thread_limit() + others.size());
  for (int core = 0; core < thread_limit(); ++core) executors.push_back({fmt::format("core {}", core), Device(), 1});
  results.push_back(run_round("a job on each core", executors, options, expected));
  if (others.empty()) return results;

  // An OpenCL device that is the processor takes the cores' place.
  if (std::ranges::any_of(others, [](const Device& device) { return !device.info().is_gpu; })) executors.clear();
  for (const Device& device : others) executors.push_back({to_string(device), device, 1});
  results.push_back(run_round("with the other devices", executors, options, expected));
  return results;
}

}  // namespace tandem
