#include "options/shared_options.h"

#include "tandem/core/internal/numbers.h"
#include "tandem/core/threads.h"
#include "tandem/model/internal/compute.h"

namespace tandem::cli {

void declare_index(Parser& parser, IndexOptions& options) {
  parser.section("Neighbours");
  parser.option("--metric NAME",
                "The distance: euclidean (the default), manhattan, chebyshev, cosine or haversine. Haversine is in "
                "degrees, with the latitude first unless the columns' names say otherwise",
                [&options](const std::string& name) {
                  options.metric = parse_metric(name);
                  options.degrees = options.metric == Metric::haversine;
                });
  parser.option("--box PERIODS", "A periodic box: one period, or one per column (0 does not wrap)", options.box);
  parser.option("--algorithm NAME", "The search, always exact: auto (the default), kd_tree, buffer_kd_tree or brute",
                options.algorithm, parse_neighbor_algorithm);
  parser.option("--chunks N", "Cut a buffer tree into N chunks (default: as memory needs)", options.chunks);
  parser.option("--depth N", "Cut a buffer tree into 2^N chunks, in place of --chunks", options.depth);
  parser.option("--buffer-queries N", "How many queries wait in a buffer tree at once", options.buffer_queries);
  parser.option("--batch-queries N", "How many queries go to the device at once", options.batch_queries);
}

void declare_compute(Parser& parser, ComputeOptions& options, const std::string& default_dtype,
                     const std::string& device_help) {
  parser.section("Devices");
  parser.option("--device NAME", device_help, options.device);
  parser.option("--dtype TYPE", "The precision: float32 or float64 (default: " + default_dtype + ")", options.dtype,
                parse_dtype);
  parser.flag("--tf32", "Allow matrix products of reduced precision on CUDA", options.tf32);
  parser.option("--threads N", "The CPU cores to use (default: OMP_NUM_THREADS, or else all)",
                [](const std::string& text) {
                  int threads = 0;
                  assign(threads, text);
                  set_thread_limit(threads);
                });
  parser.option("--memory-limit SIZE", "The most device memory to use, such as 2G", options.memory_limit,
                parse_memory_size);
}

void declare_tuning(Parser& parser, Tuning& tuning) {
  parser.section("Launches on a GPU (these change a result only by rounding)");
  parser.option("--group-size N", "The work-items in a group of a dense network's kernels: 64, 128 or 256",
                tuning.group_size);
  parser.option("--rows-per-launch N", "The most rows per launch (default: all that fit)", tuning.rows_per_launch);
  parser.option("--iterations-per-launch N", "The iterations in one CUDA graph (default: 10)",
                tuning.iterations_per_launch);
}

void declare_printing(Parser& parser, ReportOptions& options) {
  parser.section("Reports");
  parser.flag("--json", "Print the summary as one JSON object", options.json);
  parser.flag("--quiet", "Print no progress or notes", options.quiet);
}

void declare_reports(Parser& parser, ReportOptions& options) {
  const auto file = [](const std::string& text) {
    if (text.empty() || text == "-") throw OptionError("needs the name of a file");
    return text;
  };
  declare_printing(parser, options);
  parser.option("--report FILE.html", "Write a page with the run's charts and profile", options.page_path, file);
  parser.flag("--profile", "Print where the time and the memory went", options.prints_profile);
  parser.option("--profile-json FILE", "Write the profile as JSON", options.profile_path, file);
  parser.option("--trace FILE", "Write the profile as a trace for Perfetto", options.trace_path, file);
  parser.flag("--expand-graphs", "Profile each kernel of a CUDA graph (slower)", options.profile.expands_graphs);
}

}  // namespace tandem::cli
