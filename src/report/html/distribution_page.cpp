// What a page shows of the distribution of distances, counts or outlier factors.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/random.h"
#include "report/html/charts.h"
#include "tandem/report/internal/html.h"

namespace tandem {
namespace {

constexpr Index sample_size = 100'000;
constexpr std::size_t most_unusual = 20;

}  // namespace

void Distribution::add(double value) {
  const Entry entry{rows_++, value};
  const auto strangeness = [&](const Entry& other) { return sign_ * other.value; };
  if (!std::isnan(value) && (unusual_.size() < most_unusual || strangeness(entry) > strangeness(unusual_.back()))) {
    unusual_.insert(std::ranges::upper_bound(unusual_, strangeness(entry), std::greater(), strangeness), entry);
    if (unusual_.size() > most_unusual) unusual_.pop_back();
  }
  if (!std::isfinite(value)) return;
  // Reservoir sampling (Vitter 1985).
  if (++finite_rows_ <= sample_size) {
    sample_.push_back(value);
  } else if (const Index place = Random(finite_rows_).below(finite_rows_); place < sample_size) {
    sample_[place] = value;
  }
}

void Page::add_distribution(std::string_view what, const Distribution& distribution) {
  std::vector<double> values = distribution.sample();
  std::ranges::sort(values);
  if (!values.empty()) {
    const auto quantile = [&](double share) {
      return values[static_cast<std::size_t>(std::round(share * static_cast<double>(values.size() - 1)))];
    };
    Series curve;
    for (int step = 0; step <= 1000; ++step) curve.dots.push_back({step / 10.0, quantile(step / 1000.0)});
    body_ += chart_grid(histogram("Histogram", std::string(what), values) +
                        line_chart("Percentiles", "% of the rows", {curve}));
    const auto shown = [&](double share) {
      return fmt::format("{:.{}g}", quantile(share), std::abs(quantile(share)) < 1e4 ? 4 : 7);
    };
    add_facts({{"1%", shown(0.01)},
               {"25%", shown(0.25)},
               {"median", shown(0.5)},
               {"75%", shown(0.75)},
               {"99%", shown(0.99)}});
  }
  if (distribution.finite_rows() > sample_size)
    add_paragraph(fmt::format("From {} of the {} rows.", sample_size, distribution.rows()));
  if (const Index others = distribution.rows() - distribution.finite_rows(); others > 0) {
    add_paragraph(fmt::format("For {} of the {} rows it is not finite.", others, distribution.rows()));
  }
}

}  // namespace tandem
