#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tandem/core/progress.h"
#include "tandem/model/compute.h"

namespace tandem {

// The command line's options for it, or "defaults".
std::string to_string(const Tuning& tuning);

struct BenchmarkOptions {
  // Of "encog", "search", "product", "brute" and "convolution", which docs/reports.md describes. The default is the
  // first three.
  std::vector<std::string> workloads = {};
  // Timed beside the CPU, in float32 by default. The device "auto" is every one that has the precision.
  ComputeOptions compute = {};
  // Cancelling throws Interrupted.
  ProgressCallback progress = {};
};

struct BenchmarkResult {
  std::string workload;
  Device device;             // With its tuning.
  double seconds = 0;        // The median of the runs after the first.
  double first_seconds = 0;  // With compiling.
  double speedup = 1;        // The CPU's seconds over these.
  // The arithmetic a second, over the most that the device was measured to do without tensor cores. It is empty for a
  // tree search, whose arithmetic depends on the data, and in float64.
  std::optional<double> share_of_peak = {};
  bool agrees = true;  // With the CPU's result.
};

// By workload, with the CPU first.
std::vector<BenchmarkResult> run_benchmark(const BenchmarkOptions& options = {});

// Times candidates for each field of Tuning in turn, keeping the best so far, for each device but the CPU and each
// workload with a network: "encog" by default. For each of those, the fastest comes first.
std::vector<BenchmarkResult> tune_launches(const BenchmarkOptions& options = {});

struct ConcurrentJob {
  std::string executor;  // "cpu", "core 3", "cuda:0"
  double seconds = 0;
  bool agrees = true;  // With the first round's result.
};

struct ConcurrentRound {
  std::string name;
  std::vector<std::string> executors = {};
  double seconds = 0;
  std::vector<ConcurrentJob> jobs = {};
};

// Gives 50 small trainings each to whichever executor is free: first to the whole CPU, then to each core, and then to
// the other devices too, if there are any. It takes no notice of the options' workloads.
std::vector<ConcurrentRound> run_concurrent_benchmark(const BenchmarkOptions& options = {});

}  // namespace tandem
