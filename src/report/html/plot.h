#pragma once

// A figure with two axes, which the charts draw their marks on.

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

namespace tandem {

struct Dot {
  double x, y;
};

struct Range {
  double low = HUGE_VAL, high = -HUGE_VAL;

  void add(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
};

// An axis: its range of values, and its ticks.
class Axis {
 public:
  // A range of one value is widened a little. `is_whole` keeps the ticks on whole numbers.
  Axis(double low, double high, bool is_logarithmic = false, bool is_whole = false);
  Axis reversed() const;

  double share_of(double value) const;  // Where a value lies along the axis, from 0 to 1.
  std::vector<double> ticks() const;
  std::string label(double tick) const;

 private:
  double step() const;

  bool is_logarithmic_, is_whole_;
  bool is_reversed_ = false;
  double low_, high_;  // On a logarithmic axis, the logarithms of the ends.
};

struct Plot {
  // The sizes of the plotting area, in SVG coordinates.
  static constexpr Dot usual_area = {334, 222};

  std::string title;
  std::string x_name, y_name;
  Axis x, y;
  Dot area = usual_area;
  std::string kind = "chart";  // The figure's class in the page's style.

  // The SVG coordinates of a dot of data, and of a point that is given as shares of the two axes.
  Dot place(const Dot& dot) const { return at_shares({x.share_of(dot.x), y.share_of(dot.y)}); }
  Dot at_shares(const Dot& shares) const;
  // `marks` are SVG, and `legend` is HTML.
  std::string figure(const std::string& marks, const std::string& legend = {}) const;
};

}  // namespace tandem
