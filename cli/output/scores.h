#pragma once

#include <string>
#include <vector>

#include "output/report.h"
#include "tandem/model/training.h"

// The parts of a report that say how good a model is.

namespace tandem::cli {

// The keys start with `prefix`. `rows` says in words which rows were scored.
void add_score(Report& report, const std::string& prefix, const std::string& rows, const Score& score);
// Warns if a default training beat a constant on held-out rows, and does not on the test rows.
void warn_if_test_belies_verdict(const Score& test, const Training& training);
// Adds each fold's score, their means, and each of the model's labels' recall over all folds.
void add_folds(Report& report, const std::vector<Score>& scores, const Model& model);
// Opens the text with the verdict on a default training and what it kept, and adds the figures behind them.
void add_held_out(Report& report, const Training& training);

}  // namespace tandem::cli
