#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tandem/core/progress.h"
#include "tandem/model/compute.h"

namespace tandem {

// The command line's options that give this tuning, or "defaults".
std::string to_string(const Tuning& tuning);

struct BenchmarkOptions {
  // Any of "encog", "search", "product", "brute" and "convolution" (see docs/reports.md). Empty means the first three.
  std::vector<std::string> workloads = {};
  // The devices to time beside the CPU. "auto" means every device that has the dtype, which is float32 by default.
  ComputeOptions compute = {};
  ProgressCallback progress = {};  // Cancelling throws Interrupted.
};

struct BenchmarkResult {
  std::string workload;
  Device device;             // The handle carries the tuning that was timed.
  double seconds = 0;        // The median of the runs after the first.
  double first_seconds = 0;  // The first run, which includes compiling.
  double speedup = 1;        // The CPU's seconds divided by this device's.
  // The rate of arithmetic, as a share of the device's measured peak without tensor cores. Empty in float64, and for a
  // tree search, whose arithmetic depends on the data.
  std::optional<double> share_of_peak = {};
  bool agrees = true;  // Whether the result matches the CPU's.
};

// Times each workload on each device. The results are grouped by workload, with the CPU first.
std::vector<BenchmarkResult> run_benchmark(const BenchmarkOptions& options = {});

// Times candidates for each field of Tuning in turn, keeping the best so far. The workloads must have a network;
// the default is "encog". The results are grouped by workload and device, without the CPU, and the fastest is first.
std::vector<BenchmarkResult> tune_launches(const BenchmarkOptions& options = {});

struct ConcurrentJob {
  std::string executor;  // "cpu", "core 3", "cuda:0"
  double seconds = 0;
  bool agrees = true;  // Whether the result matches the first round's.
};

struct ConcurrentRound {
  std::string name;
  std::vector<std::string> executors = {};
  double seconds = 0;
  std::vector<ConcurrentJob> jobs = {};
};

// Runs 50 small trainings, each on whichever executor is free. The executors are the whole CPU in the first round, its
// cores in the second, and any other devices too in a third. The options' workloads are ignored.
std::vector<ConcurrentRound> run_concurrent_benchmark(const BenchmarkOptions& options = {});

}  // namespace tandem
