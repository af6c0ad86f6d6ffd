#pragma once

#include <string>
#include <vector>

#include "tandem/model/training.h"

// How good a model of the default training is, in the words that the terminal and the page share.

namespace tandem {

// What HeldOutScore measures: "R squared" or "log loss".
std::string held_out_measure(const Model& model);
// One such score, with enough digits to show how far it is from perfect.
std::string held_out_figure(const Model& model, double score);
// Such as "R squared 0.912, beside -0.003 for a constant and 0.704 for a linear model". Empty if the model has no score.
std::string describe_held_out(const Model& model);

bool beats_constant(const Training& training);
// Two sentences: whether the model beats a constant and a linear model, and the scores. Empty if there is no score.
std::vector<std::string> verdict_of(const Training& training);

// A sentence on what the training kept, or nothing if it had no candidates.
std::string describe_kept(const Training& training);
// The candidates by falling share, and then from the best score to the worst.
std::vector<Candidate> ranked_candidates(const Training& training);

}  // namespace tandem
