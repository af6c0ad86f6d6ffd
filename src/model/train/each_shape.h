#pragma once

#include "tandem/model/train_options.h"

namespace tandem {

// Goes on from a model of the default training with a plain solver, which trains networks of one shape. `train` is called
// for each shape in turn. The networks keep their shares.
Training train_each_shape(const Model& model, const TrainOptions& options,
                          const std::function<Training(const TrainOptions&)>& train);

}  // namespace tandem
