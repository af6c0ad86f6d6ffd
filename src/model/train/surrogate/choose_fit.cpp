#include "model/train/surrogate/choose_fit.h"

#include <cmath>

#include "model/train/surrogate/gaussian_fit.h"
#include "model/train/surrogate/grid.h"
#include "model/train/surrogate/group_fit.h"
#include "model/train/surrogate/tanh_fit.h"
#include "optim/numerics.h"

namespace tandem {
namespace {

// The rows whose derivatives are far further from the fit's than is usual, as after a failed adjoint. The worst is first.
std::vector<Index> rows_with_stray_slopes(const Samples& samples, const Fit& fit) {
  const Index rows = samples.rows(), inputs = samples.inputs.cols(), width = samples.targets.cols();
  const Matrix gaps = samples.slopes.clone();
  for (const Network& term : fit.terms) {
    for (Index target = 0; const Matrix& slopes : term.derivatives(samples.inputs)) {
      for (Index at = 0; at < rows * inputs; ++at)
        gaps.values<double>()[at * width + target] -= slopes.values<double>()[at];
      ++target;
    }
  }
  std::ranges::replace_if(gaps.values<double>(), [](double gap) { return std::isnan(gap); }, 0);
  std::vector<std::pair<double, Index>> sizes;
  for (Index row = 0; row < rows; ++row) {
    if (const double size = norm_of(gaps.row(row)); size > 0) sizes.emplace_back(size, row);
  }
  std::ranges::sort(sizes, std::greater());
  std::vector<Index> stray;
  for (const auto& [size, row] : std::span(sizes).first(sizes.size() / 8)) {
    if (size > 3 * sizes[sizes.size() / 2].first) stray.push_back(row);
  }
  return stray;
}

class FitChooser {
 public:
  FitChooser(const Split& given, const Covariance& covariance, const Matrix& between, const FitContext& context)
      : covariance_(covariance),
        between_(between),
        context_(context),
        used_{given.training.without_slopes(), given.held},
        with_slopes_{given.training.first(context.budget.observations / given.training.orders()), given.held} {}

  std::optional<ChosenFit> choose() {
    const std::optional<Fit> first = fit_in_closed_form(used_, covariance_, context_);
    if (!first) return std::nullopt;
    best_ = {*first};
    // On a grid, an idle input or a symmetry lets any fit but a plane pass for exact.
    if (error() < exact_error && (between_.empty() || best_.fit.scales.empty())) return best_;
    const bool has_slopes = !with_slopes_.training.slopes.empty();
    if (has_slopes) try_slopes();
    if (!between_.empty()) judge_between_levels();
    // Gaussian units follow what is smooth everywhere, and tanh units what is steep in places. Between levels those may
    // do anything.
    if (used_.training.targets.cols() == 1 && !best_.is_limited_by_grid) {
      try_tanh_units(used_);
      // Right derivatives may help only the tanh units, as at a steep front.
      if (has_slopes && !best_.slopes.are_used) best_.slopes.are_used = try_tanh_units(with_slopes_);
    }
    best_.slopes.are_refused = has_slopes && !best_.slopes.are_used;
    return best_;
  }

 private:
  double error() const { return typical_error(best_.fit.held_outputs, used_.scored()); }

  bool take_if_better(const std::optional<Fit>& fit, double most_ratio) {
    if (!fit || !(error_ratio(*fit, best_.fit, used_.scored()) < most_ratio)) return false;
    best_.fit = *fit;
    return true;
  }

  // Derivatives may be rough, or wrong, in all rows or in a few.
  void try_slopes() {
    const std::vector<Index> stray = rows_with_stray_slopes(with_slopes_.training, best_.fit);
    const auto try_split = [&](const Split& split, double most_ratio, std::optional<Index> stray_row) {
      if (!take_if_better(fit_in_closed_form(split, covariance_, context_), most_ratio)) return;
      used_ = split;
      best_.slopes = {.are_used = true, .stray_row = stray_row};
    };
    try_split(with_slopes_, 1, {});
    if (stray.empty()) return;
    Split screened = with_slopes_;
    screened.training.slopes = screened.training.slopes.clone();
    for (const Index row : stray) std::ranges::fill(screened.training.slopes.row(row).values<double>(), NAN);
    try_split(screened, best_.slopes.are_used ? 0.5 : 0.7, stray.front());
  }

  // Shorter lengths fit the rows as well, and differ between them by about the error there.
  void judge_between_levels() {
    Covariance shorter{best_.fit.scales.empty() ? covariance_.scales : best_.fit.scales, covariance_.noise};
    // Very long lengths all give the same polynomial, so a factor alone would not do.
    for (double& scale : shorter.scales) scale = 1.3 * scale + 0.15;
    const std::optional<Fit> other = fit_gaussian_units(used_, shorter, context_);
    if (other) add_errors_between(best_.fit, *other);
  }

  void add_errors_between(Fit& fit, const Fit& other) {
    const double at_levels = typical_error(fit.held_outputs, used_.training);
    add_errors_between_levels(fit, other, used_.training, between_);
    best_.is_limited_by_grid =
        at_levels < precise_error && typical_error(fit.held_outputs, used_.training) > 4 * at_levels;
  }

  bool try_tanh_units(const Split& split) {
    std::optional<Fit> fit = fit_tanh_network(split, best_.fit, context_);
    if (fit && !between_.empty()) add_errors_between(*fit, best_.fit);
    return take_if_better(fit, 1);
  }

  const Covariance& covariance_;
  const Matrix& between_;
  const FitContext& context_;
  Split used_, with_slopes_;
  ChosenFit best_;
};

}  // namespace

std::optional<ChosenFit> choose_fit(const Split& split, const Covariance& covariance, const Matrix& between,
                                    const FitContext& context) {
  return FitChooser(split, covariance, between, context).choose();
}

}  // namespace tandem
