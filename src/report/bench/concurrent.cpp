// Encog's BenchmarkConcurrent: many small trainings, each on whichever executor is free.

#include <cmath>

#include "core/fail.h"
#include "core/stopwatch.h"
#include "distributed/workers.h"
#include "report/bench/workloads.h"
#include "tandem/core/threads.h"

namespace tandem {
namespace {

constexpr Index job_count = 50;

struct Executor {
  std::string name;
  Device device;
  int threads;
};

class Rounds {
 public:
  explicit Rounds(const BenchmarkOptions& options)
      : options_(options), dtype_(options.compute.dtype.value_or(Dtype::float32)) {}

  // The first round's results are those that the others must agree with.
  ConcurrentRound run(std::string name, const std::vector<Executor>& executors) {
    ConcurrentRound round{.name = std::move(name), .jobs = std::vector<ConcurrentJob>(job_count)};
    for (const Executor& executor : executors) {
      round.executors.push_back(executor.name);
      if (!executor.device.is_cpu()) concurrent_job(0, dtype_).prepare(executor.device).run();  // It compiles.
    }
    const Stopwatch watch;
    share_jobs(std::ssize(executors), job_count, "timing", options_.progress,
               [&](Index executor, Index job, const ProgressCallback&) {
                 with_thread_limit(executors[executor].threads,
                                   [&] { round.jobs[job] = time(job, executors[executor]); });
               });
    round.seconds = watch.seconds();
    if (std::ranges::count(round.jobs, "", &ConcurrentJob::executor) > 0) fail<Interrupted>("cancelled while timing");
    return round;
  }

 private:
  ConcurrentJob time(Index number, const Executor& executor) {
    const Stopwatch watch;
    const Workload workload = concurrent_job(number, dtype_);
    const Workload::Job job = workload.prepare(executor.device);
    job.run();
    if (expected_[number].empty()) expected_[number] = job.result();
    return {executor.name, watch.seconds(), workload.agree(expected_[number], job.result())};
  }

  const BenchmarkOptions& options_;
  Dtype dtype_;
  std::array<std::vector<double>, job_count> expected_;
};

}  // namespace

std::vector<ConcurrentRound> run_concurrent_benchmark(const BenchmarkOptions& options) {
  const std::vector<Device> others = devices_beside_cpu(options.compute);
  Rounds rounds(options);
  std::vector<ConcurrentRound> results = {rounds.run("one job at a time", {{"cpu", Device(), thread_limit()}})};

  std::vector<Executor> executors;
  executors.reserve(thread_limit() + others.size());
  for (int core = 0; core < thread_limit(); ++core) executors.push_back({fmt::format("core {}", core), Device(), 1});
  results.push_back(rounds.run("a job on each core", executors));
  if (others.empty()) return results;

  // An OpenCL device that is the processor takes the cores' place.
  if (std::ranges::any_of(others, [](const Device& device) { return !device.info().is_gpu; })) executors.clear();
  for (const Device& device : others) executors.push_back({to_string(device), device, 1});
  results.push_back(rounds.run("with the other devices", executors));
  return results;
}

}  // namespace tandem
