#pragma once

// Resolves TrainOptions into a plan. It takes two steps, since `auto` chooses by the data once they are prepared.

#include "model/train/auto_policy.h"
#include "model/train/plan.h"

namespace tandem {

// Checks all the options first. Every rank must call it.
DataPlan plan_data(const TrainOptions& options);
TrainingPlan plan_training(const TrainOptions& options, const DataPlan& data, const DataProfile& profile);

}  // namespace tandem
