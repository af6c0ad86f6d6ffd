#include "report/html/charts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>

#include "report/html/escape.h"

namespace tandem {
namespace {

constexpr std::size_t line_runs = 300;
constexpr std::size_t most_dots = 2000;
constexpr int density_side = 64;
constexpr int histogram_bins = 48;

// The figure and its plotting area, in SVG coordinates.
constexpr double width = 420;
constexpr double height = 270;
constexpr Dot origin = {66, 230};
constexpr Dot far_corner = {400, 8};

// An axis: its range of values, and its ticks.
class Axis {
 public:
  // A range of one value is widened a little. `is_whole` keeps the ticks on whole numbers.
  Axis(double low, double high, bool is_logarithmic = false, bool is_whole = false);

  double share_of(double value) const;  // Where a value lies along the axis, from 0 to 1.
  std::vector<double> ticks() const;
  std::string label(double tick) const;

 private:
  double step() const;

  bool is_logarithmic_, is_whole_;
  double low_, high_;  // On a logarithmic axis, the logarithms of the ends.
};

Axis::Axis(double low, double high, bool is_logarithmic, bool is_whole)
    : is_logarithmic_(is_logarithmic),
      is_whole_(is_whole),
      low_(is_logarithmic ? std::log10(low) : std::max(low, -1e300)),
      high_(is_logarithmic ? std::log10(high) : std::min(high, 1e300)) {
  if (high_ - low_ > std::max(1e-12 * std::abs(high_), 1e-300)) return;
  const double room = is_whole ? 1 : std::max(std::abs(high_) / 100, high_ == 0 ? 1 : 1e-300);
  low_ -= room;
  high_ += room;
}

double Axis::share_of(double value) const {
  return std::clamp(((is_logarithmic_ ? std::log10(value) : value) - low_) / (high_ - low_), 0.0, 1.0);
}

// The distance between ticks: 1, 2 or 5 times a power of ten.
double Axis::step() const {
  const double rough = (high_ - low_) / 6;
  const double power = std::pow(10, std::floor(std::log10(rough)));
  const double step = power * (rough <= power ? 1 : rough <= 2 * power ? 2 : rough <= 5 * power ? 5 : 10);
  return is_logarithmic_ || is_whole_ ? std::max(step, 1.0) : step;
}

std::vector<double> Axis::ticks() const {
  std::vector<double> ticks;
  if (is_logarithmic_ && high_ - low_ < 3) {
    for (int power = static_cast<int>(std::floor(low_)); power <= high_; ++power) {
      for (const double digit : {1, 3}) {
        const double exponent = power + std::log10(digit);
        if (exponent >= low_ && exponent <= high_) ticks.push_back(std::pow(10, exponent));
      }
    }
    return ticks;
  }
  const double first = std::ceil(low_ / step());
  for (int i = 0; (first + i) * step() <= high_ + 1e-9 * step(); ++i) {
    ticks.push_back(is_logarithmic_ ? std::pow(10, (first + i) * step()) : (first + i) * step());
  }
  return ticks;
}

// A label has enough digits to tell neighbouring ticks apart.
std::string Axis::label(double tick) const {
  if (is_logarithmic_) return fmt::format("{:g}", tick);
  const double digits = std::log10(std::max(std::abs(low_), std::abs(high_))) - std::floor(std::log10(step()));
  return fmt::format("{:.{}g}", tick, std::max(6, static_cast<int>(digits) + 1));
}

// A figure with two axes.
struct Plot {
  std::string title;
  std::string x_name, y_name;
  Axis x, y;

  // The SVG coordinates of a dot of data, and of a point that is given as shares of the two axes.
  Dot place(const Dot& dot) const { return at_shares({x.share_of(dot.x), y.share_of(dot.y)}); }
  static Dot at_shares(const Dot& shares);
  // `marks` are SVG, and `legend` is HTML.
  std::string figure(const std::string& marks, const std::string& legend = {}) const;
};

Dot Plot::at_shares(const Dot& shares) {
  return {std::lerp(origin.x, far_corner.x, shares.x), std::lerp(origin.y, far_corner.y, shares.y)};
}

std::string Plot::figure(const std::string& marks, const std::string& legend) const {
  std::string grid = fmt::format("M{} {}V{}H{}", origin.x, far_corner.y, origin.y, far_corner.x);
  std::string labels;
  for (const double tick : x.ticks()) {
    const double at = at_shares({x.share_of(tick), 0}).x;
    grid += fmt::format("M{:.1f} {}v4", at, origin.y);
    labels += fmt::format(R"(<text x="{:.1f}" y="{}">{}</text>)", at, origin.y + 17, x.label(tick));
  }
  for (const double tick : y.ticks()) {
    const double at = at_shares({0, y.share_of(tick)}).y;
    grid += fmt::format("M{} {:.1f}H{}", origin.x, at, far_corner.x);
    labels += fmt::format(R"(<text class="end" x="{}" y="{:.1f}">{}</text>)", origin.x - 5, at + 4, y.label(tick));
  }
  const Dot middle = at_shares({0.5, 0.5});
  labels += fmt::format(R"(<text x="{}" y="{}">{}</text>)", middle.x, height - 5, escaped(x_name, 60));
  labels +=
      fmt::format(R"svg(<text transform="translate(11 {}) rotate(-90)">{}</text>)svg", middle.y, escaped(y_name, 36));
  return fmt::format(R"(<figure><figcaption>{0}{1}</figcaption><svg viewBox="0 0 {2} {3}" role="img" aria-label="{0}">)"
                     R"(<path class="grid" d="{4}"/>{5}{6}</svg></figure>)"
                     "\n",
                     escaped(title), legend, width, height, grid, marks, labels);
}

struct Range {
  double low = HUGE_VAL, high = -HUGE_VAL;

  void add(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
};

bool is_finite(const Dot& dot) { return std::isfinite(dot.x) && std::isfinite(dot.y); }

// Cuts a line into runs and keeps the lowest and the highest dot of each, so that no spike is lost.
std::vector<Dot> thinned(std::span<const Dot> dots) {
  std::vector<Dot> kept;
  const std::size_t length = (dots.size() + line_runs - 1) / line_runs;
  for (std::size_t first = 0; first < dots.size(); first += length) {
    const auto [low, high] =
        std::ranges::minmax_element(dots.subspan(first, std::min(length, dots.size() - first)), {}, &Dot::y);
    kept.push_back(*std::min(low, high));
    if (low != high) kept.push_back(*std::max(low, high));
  }
  return kept;
}

std::string rectangle(const Dot& from_shares, const Dot& to_shares, double opacity) {
  const Dot from = Plot::at_shares(from_shares);
  const Dot to = Plot::at_shares(to_shares);
  return fmt::format(R"(<rect x="{:.1f}" y="{:.1f}" width="{:.2f}" height="{:.2f}" opacity="{:.2f}"/>)", from.x, to.y,
                     to.x - from.x, from.y - to.y, opacity);
}

int bin_of(double share, int bins) { return std::min(bins - 1, static_cast<int>(share * bins)); }

// A grid of cells, each as dark as the logarithm of the number of dots in it.
std::string density(const Plot& plot, const std::vector<Dot>& dots) {
  std::vector<double> counts(std::size_t{density_side} * density_side);
  for (const Dot& dot : dots) {
    ++counts[bin_of(plot.y.share_of(dot.y), density_side) * density_side +
             bin_of(plot.x.share_of(dot.x), density_side)];
  }
  const double most = std::ranges::max(counts);
  std::string marks;
  for (int y = 0; y < density_side; ++y) {
    for (int x = 0; x < density_side; ++x) {
      const double count = counts[y * density_side + x];
      constexpr double cell = 1.0 / density_side;
      if (count == 0) continue;
      marks += rectangle({x * cell, y * cell}, {(x + 1) * cell, (y + 1) * cell},
                         0.15 + 0.85 * std::log(count) / std::log(most + 1));
    }
  }
  return marks;
}

}  // namespace

std::string line_chart(const std::string& title, const std::string& x_name, const std::vector<Series>& all) {
  Range x;
  Range y;
  bool is_whole = true;
  for (const Series& series : all) {
    for (const Dot& dot : series.dots) {
      if (!is_finite(dot)) continue;
      x.add(dot.x);
      y.add(dot.y);
      is_whole = is_whole && dot.x == std::floor(dot.x);
    }
  }
  if (x.low > x.high) return {};
  const bool is_logarithmic = y.low > 0 && y.high > 30 * y.low;
  const Plot plot{title, x_name, "", Axis(x.low, x.high, false, is_whole), Axis(y.low, y.high, is_logarithmic)};

  std::string marks;
  std::string legend;
  for (std::size_t i = 0; i < all.size(); ++i) {
    std::vector<Dot> dots = all[i].dots;
    std::erase_if(dots, std::not_fn(is_finite));
    if (dots.empty()) continue;
    std::string points;
    // A line needs two points to show.
    for (const Dot& dot : dots.size() == 1 ? std::vector{dots[0], dots[0]} : thinned(dots)) {
      points += fmt::format("{:.1f},{:.1f} ", plot.place(dot).x, plot.place(dot).y);
    }
    const std::string kind = all[i].is_limit ? "limit" : fmt::format("c{}", i % 3);
    marks += fmt::format(R"(<polyline class="{}" points="{}"/>)", kind, points);
    if (all.size() > 1) legend += fmt::format(R"( <span class="key {}">{}</span>)", kind, escaped(all[i].name));
  }
  return plot.figure(marks, legend);
}

std::string parity_chart(const std::string& title, std::vector<Dot> dots) {
  std::erase_if(dots, std::not_fn(is_finite));
  if (dots.empty()) return {};
  Range range;
  for (const Dot& dot : dots) {
    range.add(dot.x);
    range.add(dot.y);
  }
  const Plot plot{title, "true", "predicted", Axis(range.low, range.high), Axis(range.low, range.high)};
  std::string marks = dots.size() > most_dots ? density(plot, dots) : "";
  for (const Dot& dot : dots.size() > most_dots ? std::vector<Dot>() : dots) {
    marks += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.2"/>)", plot.place(dot).x, plot.place(dot).y);
  }
  const Dot from = Plot::at_shares({0, 0});
  const Dot to = Plot::at_shares({1, 1});
  return plot.figure(marks +
                     fmt::format(R"(<polyline class="limit" points="{},{} {},{}"/>)", from.x, from.y, to.x, to.y));
}

std::string histogram(const std::string& title, const std::string& x_name, const std::vector<double>& values) {
  if (values.empty()) return {};
  // A far outlier would leave all the rest in the first bar.
  const double median = values[values.size() / 2];
  const bool is_logarithmic = median > 0 && values.back() > 30 * median;  // Zeros then join the first bar.
  const double low = is_logarithmic ? *std::ranges::upper_bound(values, 0.0) : values.front();
  const bool is_whole = std::ranges::all_of(values, [](double value) { return value == std::floor(value); });
  // For whole numbers, every bar covers equally many of them.
  const double span = values.back() - low + 1;
  const double each = std::ceil(span / histogram_bins);
  const bool is_counted = is_whole && !is_logarithmic && values.back() < 1e12 && low > -1e12;
  const int bins = is_counted ? static_cast<int>(std::ceil(span / each)) : histogram_bins;
  const Axis x =
      is_counted ? Axis(low - 0.5, low - 0.5 + bins * each, false, true) : Axis(low, values.back(), is_logarithmic);

  std::vector<double> shares(bins);
  for (const double value : values) shares[bin_of(x.share_of(value), bins)] += 100 / static_cast<double>(values.size());
  const Plot plot{title, x_name, "% of the rows", x, Axis(0, std::ranges::max(shares))};
  std::string marks;
  for (int bin = 0; bin < bins; ++bin) {
    if (shares[bin] == 0) continue;
    marks +=
        rectangle({(bin + 0.06) / bins, 0}, {(bin + 0.94) / bins, std::max(0.006, plot.y.share_of(shares[bin]))}, 1);
  }
  return plot.figure(marks);
}

std::string bar_chart(const std::string& title, const std::vector<Bar>& bars) {
  const double longest = std::ranges::max(bars, {}, &Bar::length).length;
  std::string html = "<figure><figcaption>" + escaped(title) + "</figcaption>";
  for (const Bar& bar : bars) {
    html += fmt::format(R"(<div class="bar"><span>{}</span><span>{}</span><i style="width:{:.2f}%"></i></div>)",
                        escaped(bar.name), escaped(bar.label), longest > 0 ? 100 * bar.length / longest : 0);
  }
  return html + "</figure>\n";
}

std::string chart_grid(const std::string& charts) { return "<div class=\"charts\">\n" + charts + "</div>\n"; }

}  // namespace tandem
