#include "model/train/surrogate/group_fit.h"

#include <fmt/format.h>

#include "matrix/matrix.h"
#include "model/train/surrogate/components.h"
#include "model/train/surrogate/gaussian_fit.h"
#include "model/train/surrogate/linear_fit.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// The network whose outputs are those of `network` times the transpose of `mix`.
Network unmixed(const Network& network, const Matrix& mix) {
  const DenseLayer last = dense_layers(network.layers()).back();
  const std::string text = to_string(network);
  Network result(fmt::format("{}dense({})", text.substr(0, text.rfind("dense(")), mix.rows()), network.inputs(),
                 Dtype::float64);
  const Matrix &from = network.parameters(), &to = result.parameters();
  const Index first = last.first_parameter;
  std::copy_n(from.values<double>().begin(), first, to.values<double>().begin());
  multiply(mix, window(from, first, last.units, last.inputs), window(to, first, mix.rows(), last.inputs));
  multiply(mix, window(from, last.first_bias(), last.units, 1), window(to, to.cols() - mix.rows(), mix.rows(), 1));
  return result;
}

// Lengths that were fitted to a few rows flatter those rows. So each fifth is scored under lengths from the others.
void score_with_fresh_lengths(Fit& fit, const Split& split, const Covariance& covariance, const FitContext& context) {
  constexpr Index folds = 5;
  const Samples& samples = split.training;
  parallel_for(folds, [&](Index fold) {
    const Index begin = samples.rows() * fold / folds, end = samples.rows() * (fold + 1) / folds;
    const Covariance fresh =
        refine_lengths(samples.without_rows(begin, end), covariance, context.should_continue).covariance;
    fit.held_outputs.copy_from(left_out_outputs(samples, fresh), {begin, end, begin});
  });
}

// The lengths come from the values of a few rows. All the observations may want others, so they are scaled while that
// pays.
std::optional<Fit> fit_with_best_lengths(const Split& split, const Covariance& covariance, const FitContext& context) {
  constexpr double length_step = 1.4;
  const Samples& samples = split.training;
  std::optional<Fit> best = fit_gaussian_units(split, covariance, context);
  if (best && samples.rows() <= context.budget.length_rows && samples.slopes.empty()) {
    if (samples.rows() <= context.budget.probe_rows && split.held.rows() == 0)
      score_with_fresh_lengths(*best, split, covariance, context);
    return best;
  }
  if (best && typical_error(best->held_outputs, split.scored()) > 1.5 * context.error_to_beat) return best;
  for (const double factor : {length_step, 1 / length_step}) {
    Covariance next = covariance;
    int gains = 0;
    for (; best && gains < 4; ++gains) {
      for (double& scale : next.scales) scale *= factor;
      const std::optional<Fit> fit = fit_gaussian_units(split, next, context);
      const double ratio = fit ? error_ratio(*fit, *best, split.scored()) : HUGE_VAL;
      if (ratio < 1) best = fit;
      if (!(ratio < clear_gain)) break;
    }
    if (gains > 0) break;
  }
  return best;
}

// Later components ripple faster, so each run of them, twice as long as the one before, gets lengths of its own.
std::optional<Fit> fit_components(const Split& split, Covariance covariance, const FitContext& context) {
  constexpr Index most_components = 126;
  const Matrix directions = principal_directions(split.training.targets, most_components);
  Fit whole;
  for (Index begin = 0, end = 2; begin < directions.rows(); begin = std::exchange(end, 2 * end + 2)) {
    const Matrix mix = transpose(directions.slice(begin, std::min(end, directions.rows())));
    const Split own = mixed(split, mix);
    const Samples few = own.training.first(context.budget.length_rows).without_slopes();
    covariance = refine_lengths(few, covariance, context.should_continue).covariance;
    const std::optional<Fit> part = fit_with_best_lengths(own, covariance, context);
    if (!part) return std::nullopt;
    add_fit(whole, *part, mix);
  }
  whole.name += " on principal components";
  return whole;
}

}  // namespace

Split mixed(const Split& split, const Matrix& mix) {
  return {split.training.mixed(mix), split.held.rows() > 0 ? split.held.mixed(mix) : Samples()};
}

void add_fit(Fit& whole, const Fit& part, const Matrix& mix) {
  const Matrix outputs = part.held_outputs * transpose(mix);
  const Index rows = whole.terms.empty() ? outputs.rows() : std::min(outputs.rows(), whole.held_outputs.rows());
  whole.held_outputs = whole.terms.empty() ? outputs : whole.held_outputs.slice(0, rows) + outputs.slice(0, rows);
  for (const Network& term : part.terms) whole.terms.push_back(unmixed(term, mix));
  if (whole.name.find(part.name) == std::string::npos) whole.name += (whole.name.empty() ? "" : " + ") + part.name;
}

std::optional<Fit> fit_in_closed_form(const Split& split, const Covariance& covariance, const FitContext& context) {
  const Samples &samples = split.training, &scored = split.scored();
  Fit best = fit_plane(split);
  if (typical_error(best.held_outputs, scored) < exact_error) return best;
  std::optional<Fit> units = fit_with_best_lengths(split, covariance, context);
  if (!units) return std::nullopt;
  if (!(error_ratio(*units, best, scored) < clear_gain)) return best;
  // Components multiply the work, which is better spent on more units once there are rows for them.
  if (samples.targets.cols() == 1 || 2 * samples.rows() * samples.orders() > context.budget.units) return units;
  const std::optional<Fit> components = fit_components(split, covariance, context);
  return components && error_ratio(*components, *units, scored) < clear_gain ? components : units;
}

}  // namespace tandem
