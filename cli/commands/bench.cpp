#include <algorithm>

#include "commands.h"
#include "output/progress_bar.h"
#include "output/summaries.h"
#include "tandem/core/threads.h"
#include "tandem/report/internal/bench.h"

namespace tandem::cli {
namespace {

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

// A sentence for each workload and device, whose results come fastest first.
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

void add_rounds(Report& report, const std::vector<ConcurrentRound>& rounds) {
  std::vector<Report::Fields> shares;
  std::vector<Report::Fields> totals;
  for (const auto& [name, executors, seconds, jobs] : rounds) {
    for (const std::string& executor : executors) {
      Index count = 0;
      double busy = 0;
      for (const ConcurrentJob& job : jobs) {
        if (job.executor != executor) continue;
        ++count;
        busy += job.seconds;
      }
      shares.push_back({{"round", name},
                        {"executor", executor},
                        {"jobs", count},
                        {"seconds_per_job", count > 0 ? Report::Value(Report::Rough{busy / static_cast<double>(count)})
                                                      : Report::Value()}});
    }
    totals.push_back({{"round", name},
                      {"seconds", Report::Rough{seconds}},
                      {"times_first", Report::Rough{rounds[0].seconds / seconds}}});
  }
  report.add_table("executors", std::move(shares));
  report.add_table("rounds", std::move(totals));
}

class BenchCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.arguments("WORKLOAD",
                     "What to time: any of encog, search, product, brute and convolution (default: the first three), "
                     "or concurrent alone",
                     workloads_);
    parser.flag("--tune", "Time several sizes of launches, and print the options for the fastest", tunes_);
    declare_compute(parser, compute, "float32", "The devices to time beside the CPU (default: all)");
    declare_tuning(parser, compute.tuning);
    declare_reports(parser, reports);
    parser.list_first({"--device"});
    parser.examples(
        "  tandem bench\n"
        "  tandem bench convolution --device cuda --tf32 --report bench.html\n"
        "  tandem bench concurrent\n"
        "  tandem bench --tune");
  }

  void run(Context& context) override {
    context.start(tunes_ ? "Tuning" : "Benchmark", {}, {});
    if (std::ranges::count(workloads_, "concurrent") > 0) return run_concurrent(context);
    const std::vector<BenchmarkResult> results = (tunes_ ? tune_launches : run_benchmark)(
        {.workloads = workloads_, .compute = compute, .progress = ProgressBar(context.console).callback()});

    const auto wrong = std::ranges::find(results, false, &BenchmarkResult::agrees);
    const bool is_alone = std::ranges::all_of(results, &Device::is_cpu, &BenchmarkResult::device);
    Report report;
    report.add("dtype", to_string(compute.dtype.value_or(Dtype::float32)));
    report.add("threads", Index{thread_limit()});
    std::vector<Device> timed = {Device()};
    std::vector<Report::Fields> rows;
    for (const BenchmarkResult& result : results) {
      if (std::ranges::count(timed, result.device) == 0) timed.push_back(result.device);
      rows.push_back(row_of(result, tunes_));
    }
    add_device_table(report, timed);
    report.add_table("results", std::move(rows));
    if (tunes_) report.add_notes(best_of(results));
    if (is_alone && compute.device == "auto") report.add_notes(device_notes());
    if (wrong == results.end()) {
      report.add_verdict(true, is_alone ? "Only the CPU was timed." : "Every result agrees with the CPU's.");
    } else {
      report.add_verdict(false, to_string(wrong->device) + " disagrees with the CPU on " + wrong->workload + ".");
    }
    context.console.print(report);
    context.record_verdict(report);
    if (Page* page = context.page()) page->add_benchmark(results);
    context.finish(report);
  }

 private:
  void run_concurrent(Context& context) {
    if (workloads_.size() > 1 || tunes_) throw OptionError("concurrent runs by itself, and has nothing to tune");
    const std::vector<ConcurrentRound> rounds =
        run_concurrent_benchmark({.compute = compute, .progress = ProgressBar(context.console).callback()});
    Report report;
    add_rounds(report, rounds);
    report.add_verdict(true, "Every job agrees with the first round's.");
    for (const ConcurrentRound& round : rounds) {
      const auto wrong = std::ranges::find(round.jobs, false, &ConcurrentJob::agrees);
      if (wrong != round.jobs.end()) report.add_verdict(false, wrong->executor + " disagrees with the first round.");
    }
    context.console.print(report);
    context.record_verdict(report);
    context.finish(report);
  }

  std::vector<std::string> workloads_;
  bool tunes_ = false;
};

}  // namespace

std::unique_ptr<Command> bench_command() { return std::make_unique<BenchCommand>(); }

}  // namespace tandem::cli
