#include "model/train/surrogate/surrogate.h"

#include "model/train/surrogate/group_fit.h"
#include "model/train/surrogate/tanh_fit.h"
#include "tandem/matrix/operations.h"

namespace tandem {

SurrogateSearch::SurrogateSearch(Split raw, FitContext context)
    : raw_(std::move(raw)),
      context_(std::move(context)),
      groups_(target_groups(raw_.training.targets.cols())),
      probe_(first_probe(raw_.training, context_.budget.probe_rows, context_.should_continue)) {}

bool SurrogateSearch::is_promising() const {
  constexpr double most_error = 0.03;
  return probe_.error < most_error || !raw_.training.slopes.empty();
}

bool SurrogateSearch::may_beat(double rival_error) {
  const Samples& all = raw_.training;
  // A try costs little on a few rows.
  const double precise_error = all.rows() <= context_.budget.length_rows ? 0.3 : 0.1;
  if (is_promising() || rival_error < precise_error || probe_.error < rival_error) return true;
  if (all.rows() <= context_.budget.probe_rows) return false;

  // The errors on the probe's rows, among four times as many, show how fast they fall.
  const Samples more = probe_.warp(all.first(4 * context_.budget.probe_rows).without_slopes());
  double log_gain = 0;
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    const Samples own = more.mixed(groups_[i]);
    const Matrix& before = probe_.fits[i].held_outputs;
    const Matrix outputs = left_out_outputs(own, probe_.fits[i].covariance);
    if (own.targets.cols() == 1 && find_waves({own.inputs, own.targets - outputs, {}, own.weights}).share > 0.25)
      return true;
    log_gain += std::log((exact_error + typical_error(outputs.slice(0, before.rows()), own)) /
                         (exact_error + typical_error(before, own)));
  }
  // Noise ends a slow fall soon, so only a fast one is taken to go on.
  const double gain = std::exp(log_gain / static_cast<double>(groups_.size()));
  const double steps = std::log(all.rows() / static_cast<double>(context_.budget.probe_rows)) / std::log(4);
  return probe_.error * std::pow(gain, gain < 0.6 ? std::max(1.0, steps) : 1) < 0.7 * rival_error;
}

Split SurrogateSearch::warped(const Samples& training) const {
  return {probe_.warp(training.first(context_.budget.observations / training.orders())),
          raw_.held.rows() > 0 ? probe_.warp(raw_.held) : Samples()};
}

std::optional<std::vector<Fit>> SurrogateSearch::fit_groups(const Split& split, const FitContext& context) const {
  std::vector<Fit> fits;
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    std::optional<Fit> fit = fit_in_closed_form(mixed(split, groups_[i]), probe_.fits[i].covariance, context);
    if (!fit) return std::nullopt;
    fits.push_back(*std::move(fit));
  }
  return fits;
}

// Gaussian units follow what is smooth everywhere, and tanh units what is steep in places.
std::vector<Fit> SurrogateSearch::with_tanh_networks(const Split& split, std::vector<Fit> fits,
                                                     const FitContext& context) const {
  for (std::size_t i = 0; Fit & fit : fits) {
    if (const Matrix& group = groups_[i++]; group.cols() == 1)
      fit = fit_tanh_network(mixed(split, group), fit, context).value_or(fit);
  }
  return fits;
}

Fit SurrogateSearch::sum_of(const std::vector<Fit>& groups) const {
  Fit whole;
  for (std::size_t i = 0; i < groups.size(); ++i) add_fit(whole, groups[i], groups_[i]);
  return whole;
}

std::optional<Surrogate> SurrogateSearch::fit() {
  const Samples& all = raw_.training;
  probe_ = choose_single_logarithms(all, context_.budget.probe_rows, probe_, context_.should_continue);
  if (all.rows() > context_.budget.probe_rows)
    probe_ = probe_again(all, context_.budget.length_rows, probe_, context_.should_continue);

  // Several groups share the work.
  FitContext each = context_;
  const double share = std::min(1.0, 2 / static_cast<double>(groups_.size()));
  each.budget.units = std::llround(std::sqrt(share) * static_cast<double>(each.budget.units));
  each.budget.lm_work *= share;
  each.budget.most_lm_work *= share;

  const Split split = warped(all.without_slopes());
  std::optional<std::vector<Fit>> fits = fit_groups(split, each);
  if (!fits) return std::nullopt;
  const auto improves = [&](const std::vector<Fit>& others) {
    const Fit present = sum_of(*fits);
    return typical_error(present.held_outputs, split.scored()) >= exact_error &&
           error_ratio(sum_of(others), present, split.scored()) < 1;
  };
  if (all.slopes.empty()) return Surrogate{probe_.warp, sum_of(with_tanh_networks(split, *fits, each))};

  // Derivatives may be rough, or plain wrong. Right ones may still help only the tanh units, as at a steep front.
  const Split with_slopes = warped(all);
  std::optional<std::vector<Fit>> others = fit_groups(with_slopes, each);
  if (others && improves(*others))
    return Surrogate{probe_.warp, sum_of(with_tanh_networks(with_slopes, *others, each)), true};
  fits = with_tanh_networks(split, *fits, each);
  others = with_tanh_networks(with_slopes, *fits, each);
  const bool uses_slopes = improves(*others);
  return Surrogate{probe_.warp, sum_of(uses_slopes ? *others : *fits), uses_slopes};
}

}  // namespace tandem
