#include "model/train/surrogate/warp.h"

#include <optional>

#include "model/preprocess/logarithm.h"
#include "optim/numerics.h"
#include "tandem/io/internal/table.h"
#include "tandem/matrix/operations.h"
#include "tandem/model/internal/scaling.h"

namespace tandem {
namespace {

constexpr Index most_groups = 8;

Matrix logged(const Matrix& values, const Scaling& scaling) {
  if (!has_logarithms(scaling)) return values;
  Matrix result = values.clone();
  for (Index at = 0; double& value : result.values<double>())
    value = floored_log(value, log_floor(scaling, at++ % result.cols()));
  return result;
}

Scaling standardising(const Matrix& values, std::span<const char> logs, const std::vector<double>& weights) {
  Scaling floors;
  if (std::ranges::count(logs, 1) > 0) {
    const Matrix columns = transpose(values);
    for (Index col = 0; col < columns.rows(); ++col)
      floors.log_floors.push_back(logs[col] != 0 ? std::ranges::min(columns.row(col).values<double>()) / 16 : 0);
  }
  Scaling scaling = fit_scaling(Table(logged(values, floors)), Scale::standard, weights);
  scaling.log_floors = floors.log_floors;
  return scaling;
}

Matrix standardised(const Matrix& values, const Scaling& scaling) {
  return read_all(*scaled(Table(values), scaling, Dtype::float64));
}

// Over a narrow range a logarithm is all but a straight line.
std::vector<Index> columns_with_logarithms(const Matrix& values, Index first) {
  const Matrix columns = transpose(values);
  std::vector<Index> found;
  for (Index col = 0; col < columns.rows(); ++col) {
    const auto [least, greatest] = std::ranges::minmax(columns.row(col).values<double>());
    if (least > 1e-300 && greatest > 1.2 * least) found.push_back(first + col);
  }
  return found;
}

Probe probe_with(const Samples& raw, Index rows, const std::vector<bool>& logs, const Probe* start,
                 const ShouldContinue& should_continue) {
  const Warp warp(raw, logs);
  const Samples few = raw.first(rows).without_slopes(), scaled = warp(few);
  const std::vector<Matrix> groups = target_groups(raw.targets.cols());
  Probe probe{warp, std::vector<LengthFit>(groups.size()), 0};
  parallel_for(std::ssize(groups), [&](Index i) {
    const Samples own = scaled.mixed(groups[i]);
    probe.fits[i] = start != nullptr ? refine_lengths(own, start->fits[i].covariance, should_continue)
                                     : find_lengths(own, should_continue);
  });
  const Matrix outputs = scaled.targets.create();
  for (std::size_t i = 0; i < groups.size(); ++i)
    multiply(probe.fits[i].held_outputs, groups[i], outputs, {.transpose_b = true, .beta = i == 0 ? 0.0 : 1.0});

  // The geometric mean over the groups lets a precise target count beside a noisy one. A constant one does not count.
  const Warp plain(few, std::vector<bool>(logs.size()));
  const Matrix errors = warp.in_own_units(outputs) - few.targets;
  for (Index at = 0; double& error : errors.values<double>()) error /= plain.targets.divisors[at++ % errors.cols()];
  const Samples truth = plain(few);
  double varied = 0;
  for (const Matrix& group : groups) {
    const Samples own = truth.mixed(group);
    if (norm_of(own.targets) < 1e-6) continue;
    probe.error += std::log(exact_error + typical_error(own.targets + errors * group, own));
    ++varied;
  }
  probe.error = varied > 0 ? std::exp(probe.error / varied) : HUGE_VAL;
  return probe;
}

using Columns = std::vector<Index>;

// Tries each change of the best warp's logarithms, keeps the best, and returns the columns of all that were clear gains.
Columns try_changes(const Samples& raw, Index rows, std::vector<Columns> changes, Probe& best,
                    const ShouldContinue& should_continue) {
  std::erase(changes, Columns());
  std::vector<std::optional<Probe>> probes(changes.size());
  parallel_while(std::ssize(changes), should_continue, [&](Index i) {
    std::vector<bool> logs = best.warp.logs;
    for (const Index col : changes[i]) logs[col].flip();
    probes[i] = probe_with(raw, rows, logs, &best, should_continue);
  });
  const double most_error = clear_gain * best.error;
  Columns gains;
  for (std::size_t i = 0; const std::optional<Probe>& probe : probes) {
    const Columns& change = changes[i++];
    if (!probe || !(probe->error < most_error)) continue;
    gains.insert(gains.end(), change.begin(), change.end());
    if (probe->error < best.error) best = *probe;
  }
  return gains;
}

Columns joined(Columns first, const Columns& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

Warp::Warp(const Samples& raw, const std::vector<bool>& logs) : logs(logs) {
  const std::vector<char> flags(logs.begin(), logs.end());
  inputs = standardising(raw.inputs, std::span(flags).first(raw.inputs.cols()), raw.weights);
  targets = standardising(raw.targets, std::span(flags).last(raw.targets.cols()), raw.weights);
}

Samples Warp::operator()(const Samples& raw) const {
  Samples scaled{standardised(raw.inputs, inputs), standardised(raw.targets, targets), {}, raw.weights};
  if (raw.slopes.empty()) return scaled;
  const auto slope = [](const Matrix& values, const Scaling& scaling, Index row, Index col) {
    return floored_log_slope(values.values<double>()[row * values.cols() + col], log_floor(scaling, col)) /
           scaling.divisors[col];
  };
  scaled.slopes = raw.slopes.clone();
  const Index width = raw.targets.cols(), cols = raw.slopes.cols();
  for (Index at = 0; double& value : scaled.slopes.values<double>()) {
    value *=
        slope(raw.targets, targets, at / cols, at % width) / slope(raw.inputs, inputs, at / cols, at % cols / width);
    ++at;
  }
  return scaled;
}

Matrix Warp::in_own_units(const Matrix& outputs) const {
  Matrix values = outputs.clone();
  for (Index at = 0; double& value : values.values<double>())
    value = unscaled_target(value, targets, at++ % values.cols());
  return values;
}

std::vector<Matrix> target_groups(Index targets) {
  std::vector<Matrix> groups(targets > most_groups ? 1 : targets);
  for (Index first = 0; Matrix & group : groups) {
    group = Matrix(targets, targets / std::ssize(groups), Dtype::float64);
    group.generate([&](Index target, Index col) { return target == first + col ? 1 : 0; });
    ++first;
  }
  return groups;
}

Probe first_probe(const Samples& raw, Index rows, const ShouldContinue& should_continue) {
  const Columns inputs = columns_with_logarithms(raw.inputs, 0);
  const Columns targets = columns_with_logarithms(raw.targets, raw.inputs.cols());
  Probe best =
      probe_with(raw, rows, std::vector<bool>(raw.inputs.cols() + raw.targets.cols()), nullptr, should_continue);
  try_changes(raw, rows, {inputs, targets, inputs.empty() || targets.empty() ? Columns() : joined(inputs, targets)},
              best, should_continue);
  return best;
}

Probe choose_single_logarithms(const Samples& raw, Index rows, Probe best, const ShouldContinue& should_continue) {
  constexpr Index most_tries = 24;
  Columns single = columns_with_logarithms(raw.inputs, 0);
  if (const Index targets = raw.targets.cols(); targets > 1 && targets <= most_groups)
    single = joined(single, columns_with_logarithms(raw.targets, raw.inputs.cols()));
  for (Index tried = 0; single.size() > 1 && (tried += std::ssize(single)) <= most_tries;) {
    std::vector<Columns> changes;
    for (const Index col : single) changes.push_back({col});
    const std::vector<bool> before = best.warp.logs;
    single = try_changes(raw, rows, changes, best, should_continue);
    std::erase_if(single, [&](Index col) { return best.warp.logs[col] != before[col]; });
    if (single.size() == 1) try_changes(raw, rows, {single}, best, should_continue);
  }
  return best;
}

Probe probe_again(const Samples& raw, Index rows, const Probe& start, const ShouldContinue& should_continue) {
  return probe_with(raw, rows, start.warp.logs, &start, should_continue);
}

}  // namespace tandem
