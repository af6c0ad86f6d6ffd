#include "report/html/plot.h"

#include <fmt/core.h>

#include "report/html/escape.h"

namespace tandem {
namespace {

constexpr double left_margin = 66;
constexpr double right_margin = 20;
constexpr double top_margin = 8;
constexpr double bottom_margin = 40;

}  // namespace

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

Axis Axis::reversed() const {
  Axis other = *this;
  other.is_reversed_ = !is_reversed_;
  return other;
}

double Axis::share_of(double value) const {
  const double share = std::clamp(((is_logarithmic_ ? std::log10(value) : value) - low_) / (high_ - low_), 0.0, 1.0);
  return is_reversed_ ? 1 - share : share;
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

Dot Plot::at_shares(const Dot& shares) const {
  return {left_margin + shares.x * area.x, top_margin + (1 - shares.y) * area.y};
}

std::string Plot::figure(const std::string& marks, const std::string& legend) const {
  const Dot origin = at_shares({0, 0});
  const Dot far_corner = at_shares({1, 1});
  const double width = far_corner.x + right_margin;
  const double height = origin.y + bottom_margin;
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
  labels += fmt::format(R"svg(<text transform="translate(11 {}) rotate(-90)">{}</text>)svg", middle.y,
                        escaped(y_name, static_cast<std::size_t>(area.y / 6)));
  return fmt::format(
      R"(<figure class="{7}"><figcaption>{0}{1}</figcaption><svg viewBox="0 0 {2} {3}" role="img" aria-label="{0}">)"
      R"(<path class="grid" d="{4}"/>{5}{6}</svg></figure>)"
      "\n",
      escaped(title), legend, width, height, grid, marks, labels, kind);
}

}  // namespace tandem
