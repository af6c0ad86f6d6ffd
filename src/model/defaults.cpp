#include "model/defaults.h"

namespace tandem {

TrainOptions with_defaults(TrainOptions options, const TableShape& shape) {
  if (options.solver == "auto") options.solver = options.bayesian ? "lm" : "irprop+";
  if (options.solver == "lm" && !options.compute.dtype && !options.compute.tf32) options.compute.dtype = Dtype::float64;
  if (options.net.empty() && options.hidden.empty()) options.hidden = {64, 64};
  const bool needs_an_end = !options.iterations && !options.target_loss && !options.bayesian && shape.rows >= 200;
  if (!options.validation && !options.validation_fraction) options.validation_fraction = needs_an_end ? 0.1 : 0;
  return options;
}

}  // namespace tandem
