#pragma once

// Charts as HTML and SVG. Their colours come from the page's style, and their size is bounded whatever the data's.

#include <string>
#include <vector>

#include "report/html/plot.h"

namespace tandem {

struct Series {
  std::string name;
  std::vector<Dot> dots;    // In order of x. Dots that are not finite are left out.
  bool is_limit = false;    // A limit is drawn dashed and grey.
  std::string remark = {};  // It follows the name in a share_chart()'s legend.
};

struct Bar {
  std::string name;
  double length;
  std::string label;
  std::string color = "c0";  // A class in the page's style.
};

struct LineAxes {
  std::string y_name = {};
  bool counts = false;        // Whether the ticks of y are whole numbers.
  bool may_spread_x = false;  // Whether x is logarithmic by the same rule as y.
};

// The y axis is logarithmic if the values span more than a factor of 30, and all are positive.
std::string line_chart(const std::string& title, const std::string& x_name, const std::vector<Series>& all,
                       const LineAxes& axes = {});
// True values along x and predictions along y. Many dots are drawn as a density.
std::string parity_chart(const std::string& title, std::vector<Dot> dots);
// The same dots, with the predictions along x and the true values less the predictions along y.
std::string residual_chart(const std::string& title, std::vector<Dot> dots);
// Up to ten lines of one share against another, beside the diagonal. They may have a few hundred dots, in any order.
std::string share_chart(const std::string& title, const std::string& x_name, const std::string& y_name,
                        const std::vector<Series>& all, bool marks_dots);
// `values` must be sorted.
std::string histogram(const std::string& title, const std::string& x_name, const std::vector<double>& values);
std::string bar_chart(const std::string& title, const std::vector<Bar>& bars);

// Sets charts side by side, as many as fit the page's width.
std::string chart_grid(const std::string& charts);

}  // namespace tandem
