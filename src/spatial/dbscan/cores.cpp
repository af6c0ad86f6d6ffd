#include "spatial/dbscan/cores.h"

#include <cmath>

#include "distributed/collectives.h"
#include "spatial/dbscan/kernels.h"
#include "spatial/exact_sums.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

using Kind = DbscanKernels<>::Kind;

Matrix kinds_of_rows(const RowSearch& search, Kind kind) {
  Matrix kinds(search.rows(), 1, Dtype::int32);
  fill(kinds, kind);
  return kinds;
}

Matrix held_weights(const IndexState& index, std::span<const double> given) {
  Matrix column = Matrix::borrow(const_cast<double*>(given.data()), std::ssize(given), 1, Dtype::float64);
  if (!index.shard) return column;
  const RankShard& shard = *index.shard;
  return fetch_rows(shard.cluster, column, shard.starts, shard.rows.values<Index>());
}

// Decides whether each row's exact sum of weights rounds to min_samples or more, from the sums' highest limbs down.
// Most rows are settled by the first limb, and walk no more.
class WeightedCores {
 public:
  WeightedCores(const RowSearch& search, double min_samples, std::span<const double> weights)
      : search_(search),
        threshold_{min_samples, (std::nextafter(min_samples, 0) - min_samples) / 2},
        limbs_(weights, 60 - std::bit_width(static_cast<std::uint64_t>(search.index().rows)), search.cluster(),
               threshold_),
        has_negatives_(
            is_true_anywhere(search.cluster(), std::ranges::any_of(weights, [](double w) { return w < 0; }))),
        kinds_(kinds_of_rows(search, Kind::NOT_CORE)),
        open_(search.all_rows()),
        deficits_(open_.size()) {}

  Matrix decide() {
    const std::vector<int>& exponents = limbs_.exponents();
    for (auto limb = std::ssize(exponents) - 1; limb >= 0; --limb) {
      descend_to(exponents[limb], limb + 1 < std::ssize(exponents) ? exponents[limb + 1] - exponents[limb] : 0);
      subtract_sums(limbs_.at(exponents[limb]).values);
      settle(limb == 0 ? 0 : -most_loss(), limb == 0 ? 1 : most_gain());
    }
    return kinds_;
  }

 private:
  // In units of the current limb, the lower limbs of all weights and of the threshold add less than this to a sum, and
  // take less than this from it.
  Index most_gain() const { return search_.index().rows + 1; }
  Index most_loss() const { return has_negatives_ ? most_gain() : 1; }

  // No sum of one limb reaches 2^60, so a deficit beyond 2^62 needs only its sign.
  void descend_to(int exponent, int bits_below_last) {
    constexpr __int128_t most = Index{1} << 62;
    const Index of_threshold = limbs_.of(threshold_[0], exponent) + limbs_.of(threshold_[1], exponent);
    for (const Index row : open_) {
      const __int128_t scaled = deficits_[row] * (__int128_t{1} << std::min(bits_below_last, 62));
      deficits_[row] = static_cast<Index>(std::clamp(scaled, -most, most)) + of_threshold;
    }
  }

  void subtract_sums(const Matrix& limb) {
    const bool has_bits = std::ranges::any_of(limb.values<Index>(), [](Index value) { return value != 0; });
    if (!is_true_anywhere(search_.cluster(), has_bits)) return;
    Index greatest = 0;
    for (const Index row : open_) greatest = std::max(greatest, deficits_[row]);
    greatest = std::ranges::max(all_gather(search_.cluster(), greatest));
    const PointValues values(limb, PointValues::Rows::held);
    search_.ask({.collector = Collector::count,
                 .values = &values,
                 .enough = has_negatives_ ? never_enough : greatest + most_loss()},
                open_, [&](Index row, const Index* sum) { deficits_[row] -= *sum; });
  }

  void settle(Index core_up_to, Index short_from) {
    std::erase_if(open_, [&](Index row) {
      if (deficits_[row] <= core_up_to) host_data<int>(kinds_)[row] = Kind::CORE;
      return deficits_[row] <= core_up_to || deficits_[row] >= short_from;
    });
  }

  const RowSearch& search_;
  std::array<double, 2> threshold_;  // Their sum is the least number that rounds to min_samples.
  Limbs limbs_;
  bool has_negatives_;
  Matrix kinds_;
  RowList open_;
  std::vector<Index> deficits_;  // For each open row, the threshold less its sum, in the limbs so far.
};

}  // namespace

Matrix cores_by_count(const RowSearch& search, Index min_samples) {
  Matrix kinds = kinds_of_rows(search, min_samples == 1 ? Kind::CORE : Kind::ALONE);
  if (min_samples == 1 || min_samples > search.index().rows) return kinds;
  search.ask(
      {.collector = Collector::count, .enough = min_samples}, search.all_rows(), [&](Index row, const Index* count) {
        host_data<int>(kinds)[row] = *count >= min_samples ? Kind::CORE : *count > 1 ? Kind::NOT_CORE : Kind::ALONE;
      });
  return kinds;
}

Matrix cores_by_weight(const RowSearch& search, Index min_samples, std::span<const double> given) {
  const Matrix held = held_weights(search.index(), given);
  const std::span<const double> weights = held.values<double>();
  Matrix kinds = WeightedCores(search, static_cast<double>(min_samples), weights).decide();
  if (!search.index().embedding.compares_directions()) return kinds;
  // A row without a direction may be beyond the radius from itself and from all others, but it still counts itself.
  search.ask({.collector = Collector::count, .enough = 1}, search.all_rows(), [&](Index row, const Index* count) {
    if (*count == 0 && weights[row] >= static_cast<double>(min_samples)) host_data<int>(kinds)[row] = Kind::CORE;
  });
  return kinds;
}

}  // namespace tandem
