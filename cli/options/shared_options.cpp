#include "options/shared_options.h"

#include "tandem/core/threads.h"
#include "tandem/model/internal/compute.h"

namespace tandem::cli {

void declare_compute(Parser& parser, ComputeOptions& options, const std::string& default_dtype,
                     const std::string& device_help) {
  parser.section("Running");
  parser.option("--device", "NAME", device_help, options.device);
  parser.option("--dtype", "TYPE", "float32 or float64 (default: " + default_dtype + ")", options.dtype, parse_dtype);
  parser.flag("--tf32", "Allow matrix products of reduced precision on CUDA", options.tf32);
  parser.option("--threads", "N", "The CPU cores to use (default: OMP_NUM_THREADS, or else all)",
                [](const std::string& text) {
                  int threads = 0;
                  assign(threads, text);
                  set_thread_limit(threads);
                });
  parser.option("--memory-limit", "SIZE", "The device memory to use, such as 2G", options.memory_limit,
                parse_memory_size);
}

void declare_tuning(Parser& parser, Tuning& tuning) {
  parser.section("Launches on a GPU (they change a result only by rounding)");
  parser.option("--group-size", "N", "64, 128 or 256 work-items, for a dense network's fused kernels",
                tuning.group_size);
  parser.option("--rows-per-launch", "N", "At most this many (default: all that fit)", tuning.rows_per_launch);
  parser.option("--iterations-per-launch", "N", "Those in a CUDA graph (default: 10)", tuning.iterations_per_launch);
}

void add_device_table(Report& report, const std::vector<Device>& listed) {
  std::vector<Report::Fields> rows;
  for (const Device& device : listed) {
    const DeviceInfo& info = device.info();
    rows.push_back({{"device", to_string(device)},
                    {"kind", std::string(to_string(info.kind))},
                    {"name", info.name},
                    {"gpu", info.is_gpu},
                    {"compute_units", Index{info.compute_units}},
                    {"clock_mhz", info.clock_mhz > 0 ? Report::Value(Index{info.clock_mhz}) : Report::Value()},
                    {"memory_bytes", Report::Bytes{info.memory_bytes}},
                    {"float64", info.float64}});
  }
  report.add_table("devices", std::move(rows));
}

void add_placement(Report& report, const Device& device) {
  report.add("device", to_string(device));
  report.add("threads", Index{thread_limit()});
  if (ranks().size() == 1) return;
  report.add("ranks", Index{ranks().size()});
  report.add("rank_devices", ranks().gather(to_string(device)));
  report.add("exchanged_bytes",
             Report::Bytes{static_cast<std::size_t>(ranks().sum(static_cast<Index>(ranks().bytes_sent())))});
}

}  // namespace tandem::cli
