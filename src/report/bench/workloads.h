#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "tandem/model/compute.h"

namespace tandem {

// A benchmark's computation, which can be prepared on any device and checked against another device's result.
struct Workload {
  // The workload with its data on one device.
  struct Job {
    std::function<void()> run;
    std::function<std::vector<double>()> result;  // The last run's result.
  };

  std::function<Job(const Device&)> prepare;
  Index network_rows = 0;  // The rows that a network is given; 0 for a search.
  double operations = 0;   // Floating-point operations in one run; 0 if their number depends on the data.
  double tolerance = 0;    // The error allowed in the result, as a share of its largest value.

  bool agree(const std::vector<double>& expected, const std::vector<double>& actual) const;
};

// An unknown name is an OptionError. The data are made only when a job is prepared.
Workload workload_named(std::string_view name, Dtype dtype, bool tf32);

// One of the concurrent benchmark's trainings.
Workload concurrent_job(Index number, Dtype dtype);

// The devices other than the CPU that the options name or, for "auto", all that have the dtype.
std::vector<Device> devices_beside_cpu(ComputeOptions options);

}  // namespace tandem
