#pragma once

#include <optional>

#include "model/train/surrogate/lengths.h"

namespace tandem {

// What became of the known derivatives.
struct SlopeUse {
  bool are_used = false;
  bool are_refused = false;             // Held-out rows prefer a fit without them.
  std::optional<Index> stray_row = {};  // The worst of the rows whose derivatives were left out as mistakes.
};

struct ChosenFit {
  Fit fit;
  SlopeUse slopes = {};
  bool is_limited_by_grid = false;  // Some fit is precise at a grid's levels, and far less so between them.
};

// The best fit of one of target_groups(), with or without its derivatives. `between` is empty, or has the scaled
// rows_between_levels(). It gives nothing if it is cancelled before it has any.
std::optional<ChosenFit> choose_fit(const Split& split, const Covariance& covariance, const Matrix& between,
                                    const FitContext& context);

}  // namespace tandem
