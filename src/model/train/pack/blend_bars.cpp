// On new rows, the squared error of the folds' mean is that of one fold less the variance among the folds (Krogh and
// Vedelsby 1995). Every real row has trained most folds, so that variance is measured on rows that are made up.

#include "model/train/pack/blend_bars.h"

#include <cmath>

#include "core/random.h"
#include "model/preprocess/encoding.h"
#include "nn/network.h"
#include "tandem/core/profile.h"
#include "tandem/neighbors/index.h"

namespace tandem {
namespace {

constexpr Index most_probed_rows = 256;

// Moves each row by half the step between two of its neighbours, within the numbers' ranges. It keeps its categories.
Matrix made_up_rows(const Matrix& real, const FoldedRows& rows) {
  const InputLayout layout(rows.preprocessor.encoding, rows.preprocessor.feature_count(), CategoryForm::code);
  const Index cols = layout.cols();
  const Matrix pool = rows.on_host(rows.outside(0, 0, std::clamp<Index>((1 << 17) / cols, 256, 8192))).inputs;
  const Index k = std::min<Index>(6, pool.rows());
  const std::vector<Index> near =
      NeighborIndex(pool, {.code_columns = layout.code_columns()}).search(real, k).indices.to_vector<Index>();
  Matrix moved = real.clone();
  const std::span<double> from = pool.values<double>(), to = moved.values<double>();
  for (const Index feature : numeric_features(rows.preprocessor.encoding, rows.preprocessor.feature_count())) {
    const Index col = layout.places().empty() ? feature : layout.places()[feature].column;
    double least = HUGE_VAL, greatest = -HUGE_VAL;
    for (Index at = col; at < pool.size(); at += cols) {
      least = std::min(least, from[at]);
      greatest = std::max(greatest, from[at]);
    }
    for (Index row = 0; row < real.rows(); ++row) {
      const double step = from[near[row * k + k - 1] * cols + col] - from[near[row * k + k - 2] * cols + col];
      to[row * cols + col] = std::clamp(to[row * cols + col] + step / 2, least, greatest);
    }
  }
  return moved;
}

// For each network, its weight in the blend of each fold: that of the networks which held the fold out.
std::vector<std::vector<double>> shares_in_folds(const ModelState& model, Index folds) {
  const Matrix settings = model.member_settings.value_or(Matrix());
  std::vector<std::vector<double>> shares(settings.rows(), std::vector<double>(folds));
  for (Index first = 0, end = 0; first < settings.rows(); first = end) {
    while (end < settings.rows() && settings.at(end, 0) == settings.at(first, 0)) ++end;
    const Index copies = end - first;
    for (Index fold = 0; fold < folds; ++fold) {
      const Index own = copies < folds ? fold / ceil_div(folds, copies) : fold;
      for (Index copy = own; copy < copies; copy += folds)
        shares[first + copy][fold] = model.shares[first] * copies / ceil_div(copies - own, folds);
    }
  }
  return shares;
}

// The mean of the folds' predictions and their variance, as [row][output].
struct AmongFolds {
  std::vector<double> means, variances;
};

AmongFolds among_folds(const ModelState& model, const Matrix& inputs, Index folds) {
  const std::vector<std::vector<double>> shares = shares_in_folds(model, folds);
  const Index width = model.preprocessor.outputs(), count = inputs.rows() * width;
  std::vector<double> outputs(count * folds);
  run_networks(copy_on_host(model.ensemble()), coded_inputs(inputs.to(model.network().dtype()), model.preprocessor),
               [&](std::size_t member, Index first_row, const Matrix& found) {
                 for (double* to = &outputs[first_row * width * folds];
                      const double value : found.to_vector<double>()) {
                   for (const double share : shares[member]) *to++ += share * value;
                 }
               });
  AmongFolds among{std::vector<double>(count), std::vector<double>(count)};
  for (Index at = 0; at < count; ++at) {
    const std::span<double> own = std::span(outputs).subspan(at * folds, folds);
    for (double& value : own) among.means[at] += (value = to_scaled_target(value, model.loss)) / folds;
    for (const double value : own) among.variances[at] += std::pow(value - among.means[at], 2) / folds;
  }
  return among;
}

struct ProbedRow {
  double log_deviation;  // By the bar so far.
  double spread, bound;  // The deviation among the folds near the row, and the most that it is believed to be.
};

// The rows' mean log deviation, and the logarithm of the factor by which averaging the folds lessens their errors.
std::pair<double, double> gain_from_averaging(std::span<const ProbedRow> rows, double width) {
  double level = 0, spread = 0, bound = 0;
  for (const ProbedRow& row : rows) {
    const double unit = std::exp(row.log_deviation) * width * std::ssize(rows);
    level += row.log_deviation / std::ssize(rows);
    spread += row.spread / unit;
    bound += row.bound / unit;
  }
  constexpr double most_spread = 0.65;  // Leaves three quarters of the errors.
  return {level, std::log1p(-std::pow(std::min({most_spread, spread, bound}), 2)) / 2};
}

// Where the noise is least, the folds' variance is the greatest part of the errors. The quieter and the noisier half of
// the rows each get their own factor, and a power of the deviation joins the two.
void discount_variance(ErrorBar& bar, std::vector<ProbedRow> rows) {
  std::ranges::stable_sort(rows, {}, &ProbedRow::log_deviation);
  const double width = multiple_for(bar, 0.9) / 1.645;  // The deviation of a normal error with the same interval.
  const auto [quiet, quiet_gain] = gain_from_averaging(std::span(rows).first(rows.size() / 2), width);
  const auto [noisy, noisy_gain] = gain_from_averaging(std::span(rows).subspan(rows.size() / 2), width);
  const double slope = (noisy_gain - quiet_gain) * (noisy - quiet) / (std::pow(noisy - quiet, 2) + 0.25);
  bar.intercept += (quiet_gain + noisy_gain) / 2 + slope * (bar.intercept - (quiet + noisy) / 2);
  for (Ramp& ramp : bar.ramps) ramp.rise *= 1 + slope;
}

void discount_folds(ModelState& model, const Domain& domain, const FoldedRows& rows, const HeldOutputs& outputs) {
  const Index folds = std::ssize(rows.folds), width = model.preprocessor.outputs();
  const std::vector<Index> scored = rows.scored_in(0, folds);
  const std::vector<Index> places = stratified_sample(std::ssize(scored), most_probed_rows);
  std::vector<Index> probed(places.size());
  std::ranges::transform(places, probed.begin(), [&](Index place) { return scored[place]; });
  const Matrix real = rows.on_host(probed).inputs, points = points_of(domain, real);
  const std::vector<Location> locations = locate_training_rows(domain, points);
  const AmongFolds seen = among_folds(model, real, folds), unseen = among_folds(model, made_up_rows(real, rows), folds);

  for (Index col = 0; col < width; ++col) {
    ErrorBar& bar = model.error_bars[col];
    std::vector<ProbedRow> own(places.size());
    for (Index row = 0, at = col; row < std::ssize(own); ++row, at += width) {
      const double held = to_scaled_target(outputs[places[row] * width + col], model.loss);
      // A made-up row may leave the surface on which real rows lie, and the folds then differ far more. On a real row, they
      // differ too little, and the one that has not seen the row differs too much from the others. The bound lies between.
      const double gap = (held - seen.means[at]) * folds / (folds - 1);
      own[row] = {std::log(deviation_within(bar, held, locations[row], point_at(points, row))),
                  std::sqrt(unseen.variances[at]), std::sqrt(seen.variances[at] + (1 - 2.0 / folds) * gap * gap / 4)};
    }
    discount_variance(bar, std::move(own));
  }
}

// How much greater new rows' errors are than those of the rows that chose the weights, as measured on tables of 50 rows.
double optimism_of(Index scored_rows) { return 1 + 1 / (3 + std::pow(static_cast<double>(scored_rows), 2) / 600); }

}  // namespace

void correct_error_bars(ModelState& model, const FoldedRows& rows, const HeldOutputs& outputs, const Cluster& cluster) {
  if (model.error_bars.empty() || !model.domain) return;
  const ProfilePhase phase("calibrate");
  // The networks that hold out the only fold are already averaged in its outputs.
  if (cluster.is_first() && rows.folds.size() > 1) discount_folds(model, *model.domain, rows, outputs);
  for (ErrorBar& bar : model.error_bars) bar.intercept += std::log(optimism_of(rows.scored_rows()));
  model.error_bars = broadcast(cluster, model.error_bars);
}

}  // namespace tandem
