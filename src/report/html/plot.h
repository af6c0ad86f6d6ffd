#pragma once

#include <string>
#include <vector>

namespace tandem {

struct Dot {
  double x, y;
};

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

}  // namespace tandem
