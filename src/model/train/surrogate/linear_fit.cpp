#include "model/train/surrogate/linear_fit.h"

#include <fmt/format.h>

#include "matrix/matrix.h"
#include "model/train/surrogate/leave_out.h"
#include "model/train/surrogate/ridge.h"
#include "model/train/surrogate/waves.h"
#include "tandem/matrix/operations.h"

namespace tandem {

Fit fit_plane(const Split& split) {
  const Samples& samples = split.training;
  const Observations observed(samples);
  const Index inputs = samples.inputs.cols(), width = samples.targets.cols(), size = inputs + 1;
  const Index scored = rows_to_leave_out(samples), probes = scored * samples.orders();
  const Matrix features = Waves{std::vector<double>(inputs)}.features(samples.inputs, samples.orders());
  scale_rows(features, observed.factors);

  const Matrix system = features.create(size + width + probes), weights = system.slice(size, size + width);
  double ridge = 1e-15 * static_cast<double>(samples.rows());
  factor_with_ridge(
      system, ridge, [] { return true; },
      [&] {
        multiply(features, features, system.slice(0, size), {.transpose_a = true});
        multiply(observed.values, features, weights, {.transpose_a = true});
        system.copy_from(features, {0, probes, size + width});
      });
  for (Index target = 0; target < width; ++target) back_substitute(system, weights.row(target));

  const Network network(fmt::format("dense({})", width), inputs, Dtype::float64);
  network.parameters().generate([&](Index, Index at) {
    return at < width * inputs ? weights.at(at / inputs, at % inputs) : weights.at(at - width * inputs, inputs);
  });
  if (split.held.rows() > 0) return {"linear", {network}, network(split.held.inputs)};
  const Matrix residuals = observed.values.slice(0, probes) - features.slice(0, probes) * transpose(weights);
  return {"linear",
          {network},
          samples.targets.slice(0, scored) - left_out_by_leverage(system.slice(size + width, system.rows()), residuals,
                                                                  observed.factors, samples.orders())};
}

}  // namespace tandem
