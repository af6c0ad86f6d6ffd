#include "model/train/pack/blend.h"

#include <numeric>

#include <array>
#include <cmath>
#include <map>

namespace tandem {
namespace {

// Row i is in part i % blend_parts.
constexpr Index blend_parts = 5;

// The mean of the candidates' outputs under weights that need not sum to 1.
HeldOutputs weighted_mean(const std::vector<HeldOutputs>& candidates, const std::vector<double>& weights) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  HeldOutputs mean(candidates[0].size());
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    if (weights[i] == 0) continue;
    const double share = weights[i] / total;
    for (std::size_t at = 0; at < mean.size(); ++at) mean[at] += share * candidates[i][at];
  }
  return mean;
}

class GreedyPicker {
 public:
  GreedyPicker(const std::vector<HeldOutputs>& candidates, const HeldOutLoss& loss)
      : candidates_(candidates), loss_(loss) {}

  // How often each candidate is picked when one part of the rows is left out.
  std::vector<double> pick(Index picks, Index left_out) {
    std::vector<double> counts(candidates_.size()), best;
    for (double least = HUGE_VAL; picks-- > 0;) {
      std::vector<double> losses(counts.size());
      for (std::size_t i = 0; i < counts.size(); ++i) {
        ++counts[i];
        losses[i] = loss_without(counts, left_out);
        --counts[i];
      }
      const auto next = std::ranges::min_element(losses);
      ++counts[next - losses.begin()];
      if (*next < least || best.empty()) std::tie(least, best) = std::tie(*next, counts);
    }
    return best;
  }

 private:
  // The parts mostly make the same picks, so their losses are remembered.
  double loss_without(const std::vector<double>& counts, Index left_out) {
    const auto [entry, is_new] = of_parts_.try_emplace(counts);
    std::array<double, blend_parts>& sums = entry->second;
    if (is_new) {
      for (Index row = 0; const double loss : loss_.of_rows(weighted_mean(candidates_, counts)))
        sums[row++ % blend_parts] += loss;
    }
    double sum = 0;
    for (Index part = 0; part < blend_parts; ++part) sum += part != left_out || loss_.rows() == 1 ? sums[part] : 0;
    return sum;
  }

  const std::vector<HeldOutputs>& candidates_;
  const HeldOutLoss& loss_;
  std::map<std::vector<double>, std::array<double, blend_parts>> of_parts_;
};

void normalize(std::vector<double>& weights) {
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (double& weight : weights) weight /= total;
}

}  // namespace

void Blend::give(Index candidate, const HeldOutputs& own, double part) {
  outputs = weighted_mean({outputs, own}, {1 - part, part});
  for (double& share : shares) share *= 1 - part;
  shares[candidate] += part;
}

Blend blend_candidates(const std::vector<HeldOutputs>& candidates, const HeldOutLoss& loss, Index picks,
                       std::optional<Index> simplest) {
  GreedyPicker picker(candidates, loss);
  Blend blend{std::vector<double>(candidates.size()), HeldOutputs(loss.rows() * loss.outputs())};
  for (Index part = 0; part < blend_parts; ++part) {
    std::vector<double> shares = picker.pick(picks, part);
    normalize(shares);
    std::ranges::transform(blend.shares, shares, blend.shares.begin(), std::plus());
    const HeldOutputs mean = weighted_mean(candidates, shares);
    for (Index row = part; row < loss.rows(); row += blend_parts)
      std::copy_n(&mean[row * loss.outputs()], loss.outputs(), &blend.outputs[row * loss.outputs()]);
  }
  normalize(blend.shares);
  const double least = picks == 1 ? HUGE_VAL : least_share;
  // On few rows, some candidate always seems better by chance.
  const double doubt =
      simplest ? std::clamp(1 - loss.significance(blend.outputs, candidates[*simplest]) / 2, 0.0, 1.0) / 2 : 0;
  if (simplest && doubt >= least) blend.give(*simplest, candidates[*simplest], doubt);
  const auto greatest = std::ranges::max_element(blend.shares);
  for (double& share : blend.shares) share = share < least && &share != &*greatest ? 0 : share;
  normalize(blend.shares);
  return blend;
}

}  // namespace tandem
