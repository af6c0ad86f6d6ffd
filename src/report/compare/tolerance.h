#pragma once

#include "report/compare/stepper.h"
#include "tandem/report/discrepancy.h"

namespace tandem {

// Has `second` take the iteration that `first` takes from `from`, and holds the results to what rounding can explain.
// `own` is as for Stepper::converted(). The discrepancies come in the order of their causes, and have no iteration.
std::vector<Discrepancy> check_tolerance(const Stepper& first, const Stepper& second, const SolverState& from,
                                         const SolverState& own);

}  // namespace tandem
