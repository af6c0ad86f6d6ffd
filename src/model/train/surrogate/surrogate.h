#pragma once

// A regression in float64 that goes on for as many digits as the rows allow. docs/surrogates.md has the rules.

#include <optional>

#include "model/train/surrogate/warp.h"

namespace tandem {

struct Surrogate {
  Warp warp;
  Fit fit;  // In the warp's units.
  bool uses_slopes = false;
};

class SurrogateSearch {
 public:
  // Takes a first look at a few rows. `raw` has distinct rows in their own units.
  SurrogateSearch(Split raw, FitContext context);

  // Whether that look shows the data to be precise.
  bool is_promising() const;
  // Whether there is hope against a model whose root mean square error is this share of the targets' deviation.
  bool may_beat(double rival_error);
  // If it is cancelled, it gives the best so far, or nothing.
  std::optional<Surrogate> fit();

 private:
  Split warped(const Samples& training) const;
  std::optional<std::vector<Fit>> fit_groups(const Split& split, const FitContext& context) const;
  std::vector<Fit> with_tanh_networks(const Split& split, std::vector<Fit> fits, const FitContext& context) const;
  Fit sum_of(const std::vector<Fit>& groups) const;

  Split raw_;
  FitContext context_;
  std::vector<Matrix> groups_;
  Probe probe_;
};

}  // namespace tandem
