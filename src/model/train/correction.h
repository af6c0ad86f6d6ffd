#pragma once

#include <functional>

#include "tandem/model/train_options.h"

namespace tandem {

// Whether a correction's loss stayed small. A solver's steps may far exceed what a surrogate leaves, and then a rise of the
// loss is no divergence.
bool is_within_noise_of_steps(const Summary& summary);

// Goes on from a surrogate. One step would cost its terms most of their digits, so they stay as they are, and a small
// network learns what they leave, unless that makes the loss worse. train(options, terms) trains that network.
Training train_correction(const Model& surrogate, const TrainOptions& options,
                          const std::function<Training(const TrainOptions&, const Model&)>& train);

}  // namespace tandem
