#pragma once

#include <filesystem>
#include <string>

#include "options/parser.h"
#include "tandem/core/profile.h"
#include "tandem/model/compute.h"
#include "tandem/neighbors/index.h"

// Sections of options that several commands take.

namespace tandem::cli {

// What a command prints, and what it leaves besides its result.
struct ReportOptions {
  bool json = false;
  bool quiet = false;
  bool prints_profile = false;
  ProfileOptions profile;
  std::filesystem::path page_path, profile_path, trace_path;
  std::string command_line = "tandem";  // As a shell would take it, for the page.
};

// Declares the metric and the algorithm, for a command that builds an index.
void declare_index(Parser& parser, IndexOptions& options);

void declare_compute(Parser& parser, ComputeOptions& options, const std::string& default_dtype,
                     const std::string& device_help =
                         "Where to run: auto (the default), cpu, cuda[:N] or opencl[:N], or several with commas");
void declare_tuning(Parser& parser, Tuning& tuning);

// Declares --json and --quiet alone.
void declare_printing(Parser& parser, ReportOptions& options);
// Declares the page and the profile as well as --json and --quiet.
void declare_reports(Parser& parser, ReportOptions& options);

}  // namespace tandem::cli
