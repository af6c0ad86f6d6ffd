#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "tandem/optim/summary.h"

namespace tandem {

// rules.cl as C++, for one floating-point type.
template <class real>
struct Rules {
#include "core/dialect-inl.h"
#include "optim/rules.cl"
};

// The host holds the kernels' settings and codes in float64, and a back end rounds them to the weights' type.
using HostRules = Rules<double>;

constexpr StopReason stop_reason_of(std::int64_t stop) { return static_cast<StopReason>(stop - 1); }

static_assert(stop_reason_of(HostRules::ITERATION_LIMIT) == StopReason::iteration_limit &&
              stop_reason_of(HostRules::TARGET_LOSS) == StopReason::target_loss &&
              stop_reason_of(HostRules::NO_IMPROVEMENT) == StopReason::no_improvement &&
              stop_reason_of(HostRules::DIVERGED) == StopReason::diverged &&
              stop_reason_of(HostRules::STAGNATION) == StopReason::stagnation);
static_assert(sizeof(HostRules::Status) <= HostRules::WORDS_PER_STATUS * sizeof(Index));

}  // namespace tandem
