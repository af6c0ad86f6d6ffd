#pragma once

#include <functional>

#include "tandem/model/train.h"

namespace tandem {

// Goes on from a surrogate. One step would cost its terms most of their digits, so they stay as they are, and a small
// network learns what they leave. train(options, terms) trains that network.
Training train_correction(const Model& surrogate, const TrainOptions& options,
                          const std::function<Training(const TrainOptions&, const Model&)>& train);

}  // namespace tandem
