#pragma once

#include "model/train/problem.h"

namespace tandem {

// A place in a run, on the CPU. Before the first iteration it has only "weights".
using Point = SolverState;

// What to add to an objective's results, to see what errors of that size would do.
struct Errors {
  double loss = 0;
  Matrix gradient;
  // The errors in a Gauss-Newton product, for each unit of its root mean square.
  Matrix product;
  double diagonal = 0;  // For J'J, as a share of its largest entry.
};

// Takes a problem's solver through one iteration at a time, from any point.
class Stepper {
 public:
  explicit Stepper(const Problem& problem) : problem_(problem) {}

  Point start() const;
  // Nothing if the solver stops instead.
  std::optional<Point> advance(const Point& from, const Errors* errors = nullptr) const;
  // Another stepper's point in this one's precision. `own` is any of this one's points after the start.
  Point adopt(const Point& other, const Point& own) const;

  struct Slope {
    double loss;
    std::vector<double> gradient;
  };
  Slope slope_at(const Point& point) const;

  // A row of these values, as the network has its weights.
  Matrix place(const std::vector<double>& values) const;
  // The end of each layer's parameters.
  std::vector<Index> layer_ends() const;
  const Problem& problem() const { return problem_; }
  const Matrix& like() const { return problem_.network.parameters(); }

 private:
  const Problem& problem_;
};

}  // namespace tandem
