#pragma once

#include "nn/pack/pack.h"

namespace tandem {

// One member's share of Pack::train() and Pack::held_out_outputs(), on the calling thread.
void train_member(const PackProblem& problem, const PackState& state, Index member, Index first_step,
                  std::span<const double> rate_factors);
void predict_member(const PackProblem& problem, const Matrix& weights, Index member, const Matrix& outputs);

}  // namespace tandem
