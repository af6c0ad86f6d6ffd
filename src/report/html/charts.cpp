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
constexpr std::size_t most_dots = 1000;
constexpr int density_side = 64;
constexpr int density_shades = 12;
constexpr int histogram_bins = 48;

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

std::string rectangle(const Plot& plot, const Dot& from_shares, const Dot& to_shares, double opacity) {
  const Dot from = plot.at_shares(from_shares);
  const Dot to = plot.at_shares(to_shares);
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
  std::vector<std::string> shades(density_shades);  // A path for each, in which a cell is a stroke of length 1.
  for (int cell = 0; cell < std::ssize(counts); ++cell) {
    if (counts[cell] == 0) continue;
    shades[bin_of(std::log(counts[cell]) / std::log(most + 1), density_shades)] +=
        fmt::format("M{} {}h1", cell % density_side, cell / density_side);
  }
  const Dot origin = plot.at_shares({0, 0.5 / density_side});
  std::string marks = fmt::format(R"svg(<g class="cells" transform="translate({} {:.2f}) scale({:.4f} {:.4f})">)svg",
                                  origin.x, origin.y, plot.area.x / density_side, -plot.area.y / density_side);
  for (int shade = 0; shade < density_shades; ++shade) {
    if (shades[shade].empty()) continue;
    marks += fmt::format(R"(<path opacity="{:.2f}" d="{}"/>)", 0.2 + 0.8 * shade / (density_shades - 1), shades[shade]);
  }
  return marks + "</g>";
}

std::string scatter(const Plot& plot, const std::vector<Dot>& dots) {
  if (dots.size() > most_dots) return density(plot, dots);
  std::string marks;
  for (const Dot& dot : dots)
    marks += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="2.2"/>)", plot.place(dot).x, plot.place(dot).y);
  return marks;
}

// The dashed line on which perfect predictions, or mere guesses, would lie.
std::string reference_line(const Plot& plot, const Dot& from_shares, const Dot& to_shares) {
  const Dot from = plot.at_shares(from_shares);
  const Dot to = plot.at_shares(to_shares);
  return fmt::format(R"(<polyline class="limit" points="{},{} {},{}"/>)", from.x, from.y, to.x, to.y);
}

}  // namespace

std::string line_chart(const std::string& title, const std::string& x_name, const std::vector<Series>& all,
                       const LineAxes& axes) {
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
  const bool spreads_x = axes.may_spread_x && x.low > 0 && x.high > 30 * x.low;
  const Plot plot{title, x_name, axes.y_name, Axis(x.low, x.high, spreads_x, is_whole),
                  Axis(y.low, y.high, is_logarithmic, axes.counts)};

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
  return plot.figure(scatter(plot, dots) + reference_line(plot, {0, 0}, {1, 1}));
}

std::string residual_chart(const std::string& title, std::vector<Dot> dots) {
  for (Dot& dot : dots) dot = {dot.y, dot.x - dot.y};
  std::erase_if(dots, std::not_fn(is_finite));
  if (dots.empty()) return {};
  Range predicted;
  double greatest = 0;
  for (const Dot& dot : dots) {
    predicted.add(dot.x);
    greatest = std::max(greatest, std::abs(dot.y));
  }
  const Plot plot{title, "predicted", "true - predicted", Axis(predicted.low, predicted.high),
                  Axis(-greatest, greatest)};
  return plot.figure(scatter(plot, dots) + reference_line(plot, {0, 0.5}, {1, 0.5}));
}

std::string share_chart(const std::string& title, const std::string& x_name, const std::string& y_name,
                        const std::vector<Series>& all, bool marks_dots) {
  Range range;
  for (const Series& series : all) {
    for (const Dot& dot : series.dots) range.add(std::max(dot.x, dot.y));
  }
  if (range.low > range.high) return {};
  // The probabilities of a rare label would all lie in one corner.
  const Axis axis(0, range.high > 0 && range.high < 0.4 ? 1.25 * range.high : 1);
  const Plot plot{title, x_name, y_name, axis, axis};
  std::string marks = reference_line(plot, {0, 0}, {1, 1});
  std::string legend;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i].dots.empty()) continue;
    const std::string color = all.size() == 1 ? "c0" : fmt::format("k{}", i);
    std::string points;
    std::string spots;
    for (const Dot& dot : all[i].dots) {
      points += fmt::format("{:.1f},{:.1f} ", plot.place(dot).x, plot.place(dot).y);
      spots += fmt::format("M{:.1f} {:.1f}h0", plot.place(dot).x, plot.place(dot).y);
    }
    marks += fmt::format(R"(<polyline class="{}" points="{}"/>)", color, points);
    if (marks_dots) marks += fmt::format(R"(<path class="dots {}" stroke-width="7" d="{}"/>)", color, spots);
    legend += fmt::format(R"( <span class="key {}">{}{}</span>)", color, escaped(all[i].name, 24),
                          all[i].remark.empty() ? "" : ": " + escaped(all[i].remark));
  }
  return plot.figure(marks, legend);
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
    marks += rectangle(plot, {(bin + 0.06) / bins, 0},
                       {(bin + 0.94) / bins, std::max(0.006, plot.y.share_of(shares[bin]))}, 1);
  }
  return plot.figure(marks);
}

std::string bar_chart(const std::string& title, const std::vector<Bar>& bars) {
  const double longest = std::ranges::max(bars, {}, &Bar::length).length;
  std::string html = "<figure><figcaption>" + escaped(title) + "</figcaption>";
  for (const Bar& bar : bars) {
    html +=
        fmt::format(R"(<div class="bar"><span>{}</span><span>{}</span><i class="{}" style="width:{:.2f}%"></i></div>)",
                    escaped(bar.name), escaped(bar.label), bar.color, longest > 0 ? 100 * bar.length / longest : 0);
  }
  return html + "</figure>\n";
}

std::string chart_grid(const std::string& charts) { return "<div class=\"charts\">\n" + charts + "</div>\n"; }

}  // namespace tandem
