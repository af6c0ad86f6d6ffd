#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/random.h"
#include "report/html/charts.h"
#include "report/html/escape.h"
#include "tandem/report/internal/page.h"

namespace tandem {
namespace {

constexpr Index sample_size = 100'000;
constexpr std::size_t most_unusual = 20;

}  // namespace

void Spread::add(double value) {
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

void Page::add_spread(std::string_view what, const Spread& spread) {
  std::vector<double> values = spread.sample();
  std::ranges::sort(values);
  if (!values.empty()) {
    const auto at = [&](double share) {
      return values[static_cast<std::size_t>(std::round(share * static_cast<double>(values.size() - 1)))];
    };
    Series curve;
    for (int step = 0; step <= 1000; ++step) curve.dots.push_back({step / 10.0, at(step / 1000.0)});
    body_ += chart_grid(histogram("Histogram", std::string(what), values) +
                        line_chart("Percentiles", "% of the rows", {curve}));
    add_facts({{"1%", show_number(at(0.01))},
               {"25%", show_number(at(0.25))},
               {"median", show_number(at(0.5))},
               {"75%", show_number(at(0.75))},
               {"99%", show_number(at(0.99))}});
  }
  if (spread.finite_rows() > sample_size)
    add_paragraph(fmt::format("From {} of the {} rows.", sample_size, spread.rows()));
  if (const Index others = spread.rows() - spread.finite_rows(); others > 0) {
    add_paragraph(fmt::format("For {} of the {} rows it is not finite.", others, spread.rows()));
  }
}

}  // namespace tandem
