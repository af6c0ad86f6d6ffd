#pragma once

#include <functional>
#include <string_view>

#include "tandem/matrix/matrix.h"
#include "tandem/report/internal/benchmark.h"

namespace tandem {

struct Workload {
  // Work whose data are on a device already.
  struct Job {
    std::function<void()> run;
    std::function<std::vector<double>()> result;  // Of the last run.
  };

  std::function<Job(const Device&)> prepare;
  Index network_rows = 0;  // 0 for a search.
  double operations = 0;   // 0 if they depend on the data.
  double tolerance = 0;    // For the result, as a share of its largest value.

  bool agree(const std::vector<double>& expected, const std::vector<double>& actual) const;
};

// An unknown name is an OptionError. The data are made only when a job is prepared.
Workload workload_named(std::string_view name, Dtype dtype, bool tf32);

// One of the concurrent benchmark's trainings.
Workload concurrent_job(Index number, Dtype dtype);

// Those that the options name or, for "auto", all that have the precision.
std::vector<Device> devices_beside_cpu(ComputeOptions options);

}  // namespace tandem
