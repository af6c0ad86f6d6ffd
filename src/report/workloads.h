#pragma once

#include <functional>
#include <string_view>

#include "tandem/matrix/matrix.h"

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
};

// An unknown name is an OptionError. The data are made only when a job is prepared.
Workload workload_named(std::string_view name, Dtype dtype, bool tf32);

}  // namespace tandem
