#include "model/train/surrogate/tanh_fit.h"

#include <cmath>

#include "model/train/surrogate/growing_network.h"
#include "optim/numerics.h"
#include "tandem/core/profile.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// A mean that a few large errors do not decide.
double middling_size(const Matrix& errors) {
  double roots = 0;
  for (const double error : errors.values<double>()) roots += std::sqrt(std::abs(error));
  return std::pow(roots / static_cast<double>(errors.rows()), 2);
}

// Holds the left-out errors that a network's linear model gives to the true errors on the first few rows.
void correct_errors(const Matrix& errors, const Matrix& true_errors, const Matrix& rival_errors) {
  // They are far too large for a row that some weights serve alone.
  const double limit = 2 * largest_magnitude(true_errors);
  clip(errors, -limit, limit);
  // They all but vanish if the network can pass through every row. The held rows cannot have gained that much, and a few
  // of them flatter the network that they chose.
  const double share = middling_size(errors) / middling_size(true_errors);
  const double least = std::max(share < 0.25 ? 1.0 : 0.0, 0.5 + 8 / static_cast<double>(true_errors.rows()));
  if (share > 0 && share < least) add(errors, errors, errors, least / share, 0);
  // A row that the rival misses by several deviations is a wild one, which the network only seems to predict.
  const std::span<const double> of_rival = rival_errors.values<double>();
  for (Index row = 0; row < std::min(errors.rows(), rival_errors.rows()); ++row) {
    if (std::abs(of_rival[row]) > 3) errors.values<double>()[row] = of_rival[row];
  }
}

// A step leaves no trace in the linear model, wherever between two rows the network has put it. So networks are trained
// afresh without each run of the scored rows, and any gross errors of theirs replace the fit's.
void add_gross_errors(Fit& fit, const Samples& all, Index run, const GrowingNetwork& chosen, FitContext context) {
  context.budget.lm_work /= 4;
  context.budget.most_lm_work /= 4;
  for (Index begin = 0; begin < fit.held_outputs.rows() && context.should_continue(); begin += run) {
    const Index end = std::min(begin + run, fit.held_outputs.rows());
    const Split split{all.without_rows(begin, end), all.slice(begin, end)};
    GrowingNetwork network(split, chosen.waves(), context);
    for (bool can_grow = true; can_grow && network.weights().width < chosen.weights().width;) can_grow = network.grow();
    if (std::isinf(network.error())) return;
    const Matrix errors = network.weights().network(chosen.waves())(split.held.inputs) - split.held.targets;
    const double gross = std::max(0.1, 100 * middling_size(errors));
    for (Index row = begin; const double error : errors.values<double>()) {
      if (std::abs(error) > gross) fit.held_outputs.values<double>()[row] = all.targets.at(row, 0) + error;
      ++row;
    }
  }
}

// The held rows' derivatives were never tested, and a wrong one can wreck the network between the rows.
bool differs_between_rows(const Fit& after, const Fit& before, const Samples& held, const Matrix& inputs) {
  const Index count = std::min<Index>(1000, inputs.rows() - 1);
  const Matrix middles = inputs.create(count);
  add(inputs.slice(0, count), inputs.slice(1, count + 1), middles, 0.5, 0.5);
  return middling_size(after(middles) - before(middles)) > 4 * middling_size(before.held_outputs - held.targets);
}

// A wave may stand out in the target, or only in what the rival leaves of it.
Waves waves_for(const Split& given, const Fit& rival) {
  Waves waves = find_waves(given.training);
  if (waves.count() > 0) return waves;
  const Samples scored = given.scored().first(rival.held_outputs.rows());
  return find_waves({scored.inputs, scored.targets - rival.held_outputs, {}, scored.weights});
}

}  // namespace

std::optional<Fit> fit_tanh_network(const Split& given, const Fit& rival, const FitContext& context) {
  const ProfilePhase phase("fit_tanh_network");
  if (typical_error(rival.held_outputs, given.scored()) < 1000 * exact_error) return std::nullopt;
  const Index rows = given.training.rows(), held = std::min(ceil_div(rows, 5), rival.held_outputs.rows());
  const Split split =
      given.held.rows() > 0 ? given : Split{given.training.slice(held, rows), given.training.first(held)};
  if (split.training.rows() == 0) return std::nullopt;

  const Waves waves = waves_for(given, rival);
  GrowingNetwork plain(split, Waves{std::vector<double>(waves.inputs())}, context), wavy(split, waves, context);
  plain.grow();
  if (waves.count() > 0) wavy.grow();
  // Further features give any small network a head start, which a true wave far exceeds.
  GrowingNetwork& network = 3 * wavy.error() < plain.error() ? wavy : plain;
  if (std::isinf(network.error())) return std::nullopt;

  const auto ratio = [&] { return error_ratio(network.best(), rival, split.held); };
  // Gaussian units stop at about this error, by rounding. Tanh units often pass it only late in their training.
  constexpr double least_aim = 3e-6;
  // A doubling of the work seldom does better than halve the error.
  const auto is_in_reach = [&] {
    const double aim = std::clamp(network.error() / ratio(), least_aim, std::max(least_aim, context.error_to_beat));
    return network.error() * network.share_of_work() < 3 * aim;
  };
  for (int idle = 0; idle < 2 && is_in_reach();) {
    const double before = network.error();
    if (!network.grow()) break;
    // One size without a gain may be a poor minimum, unless the noise is reached.
    idle = network.error() < 0.9 * before ? 0 : idle + (network.error() > 0.01 ? 2 : 1);
  }
  // The held rows have chosen among many networks, so a few of them must show a large gain.
  if (!(ratio() < std::min(clear_gain, std::exp(-2.5 / std::sqrt(split.held.rows()))))) return std::nullopt;
  if (given.held.rows() > 0) return network.best();
  Fit fit = network.polished(given.training);
  if (!given.training.slopes.empty() && differs_between_rows(fit, network.best(), split.held, given.training.inputs))
    return std::nullopt;
  const auto errors_of = [&](const Fit& own) {
    return own.held_outputs - given.training.targets.slice(0, own.held_outputs.rows());
  };
  const Matrix errors = errors_of(fit), rival_errors = errors_of(rival);
  correct_errors(errors, errors_of(network.best()), rival_errors);
  fit.held_outputs = given.training.targets.slice(0, errors.rows()) + errors;
  // Only what is steep somewhere leaves the rival with large errors.
  if (largest_magnitude(rival_errors) > 0.3 && ratio() < 0.2)
    add_gross_errors(fit, given.training, ceil_div(fit.held_outputs.rows(), 5), network, context);
  return fit;
}

}  // namespace tandem
