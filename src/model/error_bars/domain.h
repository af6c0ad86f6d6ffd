#pragma once

// Where a model's training rows lie, and how far from them a new row does.

#include <tuple>
#include <vector>

#include "tandem/matrix/matrix.h"

namespace tandem {

// The columns are those of InputLayout under CategoryForm::code, with their gaps filled.
struct Domain {
  // Each column's extremes in training, in its own units, and the width between them. A constant column's width is the
  // model's unit for it. A category's extremes take in all its values, and the unknown one.
  std::vector<double> least, greatest, widths;
  double margin = 0;  // A row is outside if it passes an extreme by more than this many widths.

  // A row's point is its scaled columns times these factors, which are 1 if the model scales its inputs.
  std::vector<double> factors;
  std::vector<Index> code_columns;  // The gap between two different codes is 1.
  std::vector<float> references;    // The points of some training rows, as [row][column].
  // Euclidean distances to the nearest reference. Few ordinary rows are further than the first, which is above 0. A row
  // is outside if it is further than the second.
  double usual_distance = 1, greatest_distance = 1;

  Index cols() const { return std::ssize(least); }
};

inline auto fields_of(Domain& it) {
  return std::tie(it.least, it.greatest, it.widths, it.margin, it.factors, it.code_columns, it.references,
                  it.usual_distance, it.greatest_distance);
}

// Where one row lies.
struct Location {
  double distance = 0;  // From its point to the nearest reference.
  double radius = 0;    // The length of its point, without the codes. It is greatest in the corners of a design.
  double excess = 0;    // The most widths by which a column passes its extremes, or 0.
};

inline bool is_outside(const Domain& domain, const Location& location) {
  return location.distance > domain.greatest_distance || location.excess > domain.margin;
}

// How far a row lies beyond the ordinary ones, as a distance. It is 0 among them.
double remoteness(const Domain& domain, const Location& location);
// The remoteness at which a model is taken to know no more than a constant does.
inline double horizon(const Domain& domain) { return std::max(1.0, domain.usual_distance); }

// The points of scaled rows, in float64 on the CPU, rounded as the references are.
Matrix points_of(const Domain& domain, const Matrix& scaled);

// The locations of new rows, from their columns in float64 before and after scaling.
std::vector<Location> locate_new_rows(const Domain& domain, const Matrix& unscaled, const Matrix& scaled);
// The locations that training rows would have if they were new: a reference at a row's own point does not count.
std::vector<Location> locate_training_rows(const Domain& domain, const Matrix& points);

}  // namespace tandem
