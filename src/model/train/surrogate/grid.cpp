#include "model/train/surrogate/grid.h"

#include <cmath>

#include "core/random.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// Values that lie close together, and the gaps to their neighbours that new rows may fall into, or 0.
struct Level {
  double least, greatest;
  Index rows = 1;
  double below = 0, above = 0;

  bool is_tight() const { return rows >= 3 && greatest - least < std::max(below, above) / 10; }
};

// It gives nothing unless most of the values are at tight levels.
std::vector<Level> levels_of(std::vector<double> values) {
  std::ranges::sort(values);
  const double usual_gap = (values.back() - values.front()) / static_cast<double>(values.size());
  std::vector<Level> levels{{values.front(), values.front()}};
  for (const double value : std::span(values).subspan(1)) {
    Level& last = levels.back();
    if (const double gap = value - last.greatest; gap > 2 * usual_gap) {
      last.above = gap == 1 && value == std::round(value) ? 0 : gap;
      levels.push_back({.least = value, .greatest = value, .below = last.above});
    } else {
      last.greatest = value;
      ++last.rows;
    }
  }
  std::erase_if(levels, [](const Level& level) { return !level.is_tight(); });
  Index rows = 0;
  for (const Level& level : levels) rows += level.rows;
  return levels.size() > 1 && 2 * rows > std::ssize(values) ? levels : std::vector<Level>();
}

}  // namespace

Matrix rows_between_levels(const Matrix& raw, Index count, std::uint64_t seed) {
  Random random(seed);
  const Matrix columns = transpose(raw), moved = raw.slice(0, std::min(count, raw.rows())).clone();
  bool has_levels = false;
  for (Index col = 0; col < raw.cols(); ++col) {
    const std::vector<Level> levels = levels_of(columns.row(col).to_vector<double>());
    has_levels = has_levels || !levels.empty();
    for (Index row = 0; row < moved.rows(); ++row) {
      double& value = moved.values<double>()[row * raw.cols() + col];
      const auto level = std::ranges::lower_bound(levels, value, {}, &Level::greatest);
      if (level != levels.end() && level->least <= value)
        value += std::lerp(-level->below, level->above, random.uniform()) / 2;
    }
  }
  return has_levels ? moved : Matrix();
}

double error_with_gap(double error, double gap) {
  constexpr double caution = 3;  // The fits may all miss the same thing.
  return std::copysign(std::hypot(error, caution * gap), error);
}

void add_errors_between_levels(Fit& fit, const Fit& other, const Samples& samples, const Matrix& between) {
  const Index rows = std::min(fit.held_outputs.rows(), between.rows());
  const auto gap_at = [&](const Matrix& all) { return fit(all.slice(0, rows)) - other(all.slice(0, rows)); };
  const Matrix parting = gap_at(between) - gap_at(samples.inputs), targets = samples.targets.slice(0, rows);
  const Matrix errors = fit.held_outputs.slice(0, rows) - targets;
  for (Index at = 0; double& error : errors.values<double>())
    error = error_with_gap(error, parting.values<double>()[at++]);
  fit.held_outputs = targets + errors;
}

}  // namespace tandem
