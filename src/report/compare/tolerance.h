#pragma once

#include "report/compare/stepper.h"
#include "tandem/report/compare.h"

namespace tandem {

// RPROP's, or none.
std::vector<double> update_values_in(const Point& point, const Solver& solver);

// Has `second` take the iteration that `first` takes from `from`, and holds its results to what rounding can explain.
// `own` is as for Stepper::adopt(). The discrepancies come in the order of their causes, and have no iteration.
std::vector<Discrepancy> judge_iteration(const Stepper& first, const Stepper& second, const Point& from,
                                         const Point& own);

}  // namespace tandem
