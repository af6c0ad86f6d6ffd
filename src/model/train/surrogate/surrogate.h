#pragma once

// A regression in float64 that goes on for as many digits as the rows allow. docs/surrogates.md has the rules.

#include <optional>

#include "model/train/surrogate/choose_fit.h"
#include "model/train/surrogate/warp.h"

namespace tandem {

struct Surrogate {
  Warp warp;
  Fit fit = {};  // In the warp's units.
  SlopeUse slopes = {};
  bool is_limited_by_grid = false;
};

class SurrogateSearch {
 public:
  // Takes a first look at a few rows. `raw` has distinct rows in their own units.
  SurrogateSearch(Split raw, FitContext context);

  // Whether that look shows the data to be precise.
  bool is_promising() const;
  // Whether there is hope against a model whose root mean square error is this share of the targets' deviation. The fit
  // then spends little on what falls far behind that model.
  bool may_beat(double rival_error);
  // If it is cancelled, it gives the best so far, or nothing.
  std::optional<Surrogate> fit();

 private:
  Split raw_;
  FitContext context_;
  std::vector<Matrix> groups_;
  Probe probe_;
};

}  // namespace tandem
