#pragma once

#include "model/error_bars/domain.h"
#include "model/preprocess/features.h"
#include "tandem/model/preprocessor.h"

namespace tandem {

struct FittedDomain {
  Domain domain;
  bool has_many_repeats = false;  // New rows may then be copies of training rows, or may never be.
};

inline auto fields_of(FittedDomain& it) { return std::tie(it.domain, it.has_many_repeats); }

// Sets the usual and the greatest distance by the locations of some ordinary rows.
void set_distance_limits(Domain& domain, const std::vector<Location>& ordinary);

// `encoded` has this rank's training rows, unscaled, in the columns of a Domain. It is collective.
FittedDomain fit_domain(const Features& encoded, const Preprocessor& preprocessor, const Cluster& cluster);

}  // namespace tandem
