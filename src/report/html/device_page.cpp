// What a page shows of comparisons, benchmarks and profiles.

#include <fmt/core.h>

#include <cmath>
#include <functional>

#include "report/html/charts.h"
#include "report/profile_formats.h"
#include "tandem/report/internal/html.h"

namespace tandem {

void Page::add_comparison(const TrainingComparison& comparison) {
  const auto series = [&](const std::string& name, const std::function<double(const ComparedIteration&)>& value) {
    Series result{name};
    for (const ComparedIteration& row : comparison.iterations) {
      result.dots.push_back({static_cast<double>(row.worst.iteration), value(row)});
    }
    return result;
  };
  Series limit = series("tolerance", [](const ComparedIteration&) { return 1; });
  limit.is_limit = true;
  body_ += chart_grid(
      line_chart("One step from the same state", "iteration",
                 {series("worst share", [](const ComparedIteration& row) { return row.worst.share(); }), limit}) +
      line_chart("Loss", "iteration",
                 {series(comparison.first, [](const ComparedIteration& row) { return row.first.loss; }),
                  series(comparison.second, [](const ComparedIteration& row) { return row.second.loss; })}) +
      line_chart(
          "Drift", "iteration",
          {series("gradients", &ComparedIteration::gradient_drift), series("weights", &ComparedIteration::weight_drift),
           series("update values",
                  [](const ComparedIteration& row) { return row.update_value_drift.value_or(NAN); })}));
}

void Page::add_benchmark(const std::vector<BenchmarkResult>& results) {
  std::string charts;
  for (auto first = results.begin(); first != results.end();) {
    std::vector<Bar> bars;
    const std::string workload = first->workload;
    for (; first != results.end() && first->workload == workload; ++first) {
      const Tuning tuning = first->device.tuning();
      const std::string device = to_string(first->device);
      bars.push_back(
          {tuning == Tuning() ? device : fmt::format("{} {}", device, to_string(tuning)), first->speedup,
           fmt::format("{}, {:.3g}x{}", show_seconds(first->seconds), first->speedup, first->agrees ? "" : ", wrong")});
    }
    charts += bar_chart(workload, bars);
  }
  body_ += chart_grid(charts);
  add_paragraph("The bars are speeds relative to the CPU, so longer is faster.");
}

void Page::add_profile(const Profile& profile) {
  add_paragraph(wall_sentence(profile));
  add_table(host_cells(profile));
  add_table(device_cells(profile));
}

}  // namespace tandem
