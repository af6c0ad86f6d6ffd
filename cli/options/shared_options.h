#pragma once

#include <string>
#include <vector>

#include "options/data_options.h"
#include "output/console.h"
#include "process/ranks.h"
#include "tandem/core/error.h"
#include "tandem/model/compute.h"

// Options that several commands take, with what each group does.

namespace tandem::cli {

void declare_compute(
    Parser& parser, ComputeOptions& options, const std::string& default_dtype,
    const std::string& device_help = "auto (the default), cpu, cuda[:N] or opencl[:N]; or several, with commas");
void declare_tuning(Parser& parser, Tuning& tuning);

// The device and, if there are several ranks, theirs and the bytes that all have sent.
void add_placement(Report& report, const Device& device);
void add_device_table(Report& report, const std::vector<Device>& listed);

}  // namespace tandem::cli
