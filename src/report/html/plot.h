#pragma once

#include <string>
#include <vector>

#include "report/html/charts.h"

namespace tandem {

// A range of values, and where on it they lie.
class Axis {
 public:
  // It is widened a little if it is one value.
  Axis(double low, double high, bool is_logarithmic = false, bool is_whole = false);

  double share_of(double value) const;
  std::vector<double> ticks() const;
  std::string label(double tick) const;

 private:
  double step() const;

  bool is_logarithmic_, is_whole_;
  double low_, high_;  // Their logarithms, if it is logarithmic.
};

// A figure with two axes.
struct Plot {
  std::string title;
  std::string x_name, y_name;
  Axis x, y;

  // In the picture's units.
  Dot place(const Dot& dot) const { return at_shares({x.share_of(dot.x), y.share_of(dot.y)}); }
  static Dot at_shares(const Dot& shares);
  // `marks` are SVG, and `legend` is HTML.
  std::string figure(const std::string& marks, const std::string& legend = {}) const;
};

}  // namespace tandem
