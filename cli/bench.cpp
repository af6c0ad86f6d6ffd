#include "commands.h"
#include "progress_bar.h"
#include "recording.h"
#include "shared_options.h"
#include "tandem/report/benchmark.h"

namespace tandem::cli {
namespace {

void add_devices(Report& report, const std::vector<BenchmarkResult>& results) {
  std::vector<Device> timed = {Device()};
  for (const BenchmarkResult& result : results) {
    if (std::ranges::count(timed, result.device) == 0) timed.push_back(result.device);
  }
  add_device_table(report, timed);
}

Report::Fields row_of(const BenchmarkResult& result, bool shows_tuning) {
  Report::Fields row = {
      {"workload", result.workload},
      {"device", to_string(result.device)},
      {"seconds", Report::Rough{result.seconds}},
      {"first_run_seconds", Report::Rough{result.first_seconds}},
      {"times_cpu", Report::Rough{result.speedup}},
      {"percent_of_peak",
       result.share_of_peak ? Report::Value(Report::Rough{100 * *result.share_of_peak}) : Report::Value()},
      {"agrees", result.agrees}};
  if (shows_tuning) row.emplace_back("options", to_string(result.device.tuning()));
  return row;
}

Report::List best_of(const std::vector<BenchmarkResult>& results) {
  Report::List sentences;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const BenchmarkResult& result = results[i];
    if (i > 0 && results[i - 1].workload == result.workload && results[i - 1].device == result.device) continue;
    sentences.push_back("Fastest for " + result.workload + " on " + to_string(result.device) + ": " +
                        to_string(result.device.tuning()));
  }
  return sentences;
}

class BenchCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.arguments("WORKLOAD", "Of encog, search, product, brute and convolution (default: the first three)",
                     options_.workloads);
    parser.flag("--tune", "Time candidates for the options on launches, and print the best", tunes_);
    declare_compute(parser, options_.compute, "float32", "The device to time beside the CPU (default: all)");
    declare_tuning(parser, options_.compute.tuning);
    recording_.declare(parser);
    console_.declare(parser);
    parser.examples(
        "  tandem bench\n"
        "  tandem bench convolution --device cuda --tf32 --report bench.html\n"
        "  tandem bench --tune");
  }

  void run() override {
    recording_.start(tunes_ ? "Tuning" : "Benchmark", {}, {});
    const std::vector<BenchmarkResult> results = [&] {
      ProgressBar bar(console_.wants_bar());
      BenchmarkOptions options = options_;
      options.progress = bar.callback();
      return tunes_ ? tune_launches(options) : run_benchmark(options);
    }();

    const auto wrong = std::ranges::find(results, false, &BenchmarkResult::agrees);
    has_disagreed_ = wrong != results.end();
    const bool is_alone = std::ranges::all_of(results, &Device::is_cpu, &BenchmarkResult::device);
    const std::string verdict = has_disagreed_
                                    ? to_string(wrong->device) + " disagrees with the CPU on " + wrong->workload + "."
                                : is_alone ? "Only the CPU was timed."
                                           : "Every result agrees with the CPU's.";
    Report report;
    add_devices(report, results);
    std::vector<Report::Fields> rows;
    rows.reserve(results.size());
    for (const BenchmarkResult& result : results) rows.push_back(row_of(result, tunes_));
    report.add_table("results", std::move(rows));
    if (tunes_) report.add_notes(best_of(results));
    if (is_alone && options_.compute.device == "auto") report.add_notes(device_notes());
    report.add_verdict(!has_disagreed_, verdict);
    console_.print(report);

    if (Page* page = recording_.page()) {
      page->add_verdict(!has_disagreed_, verdict);
      page->add_benchmark(results);
    }
    recording_.finish(report);
  }

  bool has_disagreed() const override { return has_disagreed_; }

 private:
  BenchmarkOptions options_;
  bool tunes_ = false;
  bool has_disagreed_ = false;
  Recording recording_;
  Console console_;
};

}  // namespace

std::unique_ptr<Command> bench_command() { return std::make_unique<BenchCommand>(); }

}  // namespace tandem::cli
