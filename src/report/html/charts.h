#pragma once

// Charts as HTML and SVG. Their colours come from the page's style, and their size is bounded whatever the data's.

#include <string>
#include <vector>

namespace tandem {

struct Dot {
  double x, y;
};

struct Series {
  std::string name;
  std::vector<Dot> dots;  // By rising x. Those that are not finite are left out.
  bool is_limit = false;  // Then it is dashed and grey.
};

struct Bar {
  std::string name;
  double length;
  std::string label;
};

// The y axis is logarithmic if the values span more than a factor of 30, and all are positive.
std::string line_chart(const std::string& title, const std::string& x_name, const std::vector<Series>& all);
// True values along x and predictions along y. Many dots become a density.
std::string agreement_chart(const std::string& title, const std::vector<Dot>& dots);
// The values are sorted.
std::string histogram(const std::string& title, const std::string& x_name, const std::vector<double>& values);
std::string bar_chart(const std::string& title, const std::vector<Bar>& bars);

// Side by side, as far as they fit.
std::string chart_grid(const std::string& charts);

}  // namespace tandem
