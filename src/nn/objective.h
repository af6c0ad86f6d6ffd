#pragma once

#include "tandem/nn/objective.h"

namespace tandem {

// The number of rows that row weights stand for. Whole weights count repeats; any others leave the number at `rows`.
double counted_rows(const std::vector<double>& weights, Index rows);

// Whether the loss is a negative log-likelihood as it stands.
bool is_likelihood(Loss loss);

void require_penalty(double l2);
void require_huber_delta(double delta);
void require_dense_for_lm(const Network& network);

}  // namespace tandem
