#pragma once

// What the solver "auto" did before rules 4. A checkpoint of that time records its solver's settings, but not its layers,
// its penalty or the order of its rows, so resuming it must arrive at those in the same way.

#include "model/train/auto_policy.h"
#include "model/train/dataset.h"

namespace tandem {

// The options with the choices of that time filled in.
TrainOptions chosen_before_rules_4(TrainOptions options, const DataProfile& data);

// The share of the targets' variance that a quick, small network leaves unexplained in a sample of the rows.
double probe_noise(const Dataset& data, const std::vector<Index>& code_columns,
                   const std::function<Summary(const Examples&, const TrainOptions&)>& train);

// A few rows were sorted, with whole weights as repeats. That settled which of them were held out.
Dataset ordered_before_rules_4(const Dataset& data);

}  // namespace tandem
