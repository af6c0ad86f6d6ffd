#include "model/train/surrogate/waves.h"

#include <fmt/format.h>

#include <cmath>
#include <complex>
#include <numbers>

#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

constexpr double full_turn = 2 * std::numbers::pi;

struct Peak {
  double frequency = 0, share = 0;
};

// Schuster's periodogram, on a grid of an eighth of a cycle over the input's range.
Peak strongest_peak(std::span<const double> input, std::span<const double> target) {
  constexpr Index fineness = 8, fewest_cycles = 3;
  const auto [low, high] = std::ranges::minmax(input);
  std::vector<double> levels(input.begin(), input.end());
  std::ranges::sort(levels);
  // A grid's levels cannot tell higher frequencies from lower ones.
  const Index most_cycles = (std::ranges::unique(levels).begin() - levels.begin()) / 3;
  if (most_cycles <= fewest_cycles) return {};
  const double step = 1 / (high - low) / fineness;

  std::vector<std::complex<double>> sums(most_cycles * fineness);
  double squares = 0;
  for (std::size_t row = 0; row < input.size(); ++row) {
    const std::complex<double> turn = std::polar(1.0, full_turn * step * input[row]);
    for (std::complex<double> term = target[row]; std::complex<double> & sum : sums)
      sum += std::exchange(term, term * turn);
    squares += target[row] * target[row];
  }
  const auto power = [](std::complex<double> sum) { return std::norm(sum); };
  const auto first = sums.begin() + fewest_cycles * fineness;
  const auto peak = std::ranges::max_element(first, sums.end(), {}, power);
  // Noise passes this level at some frequency about once in a hundred times.
  const bool is_beyond_chance = power(*peak) > squares * std::log(200.0 * static_cast<double>(most_cycles));
  const double share = 2 * power(*peak) / squares / static_cast<double>(input.size());
  // A trend leaks about half this share into the lowest frequencies.
  constexpr double least_share = 0.1;
  if (!is_beyond_chance || peak == first || share < least_share) return {};
  return {step * static_cast<double>(peak - sums.begin()), share};
}

}  // namespace

Matrix Waves::features(const Matrix& rows, Index orders) const {
  const std::span<const double> values = rows.values<double>();
  std::vector<double> all;
  for (Index at = 0; at < rows.rows() * orders; ++at) {
    const Index order = at % orders;
    for (Index input = 0; input < inputs(); ++input) {
      const double x = values[at / orders * inputs() + input], change = order == input + 1 ? 1 : 0;
      all.push_back(order == 0 ? x : change);
      if (frequencies[input] == 0) continue;
      const double rate = full_turn * frequencies[input];
      all.push_back(order == 0 ? std::cos(rate * x) : -change * rate * std::sin(rate * x));
      all.push_back(order == 0 ? std::sin(rate * x) : change * rate * std::cos(rate * x));
    }
    all.push_back(order == 0 ? 1 : 0);
  }
  return {rows.rows() * orders, outputs() + 1, all};
}

std::string Waves::layer_text() const {
  if (count() == 0) return "";
  std::string text = "embed(";
  for (const double frequency : frequencies) text += frequency == 0 ? "plain=1," : "numbers=1,";
  return text + "waves=2,mixes=2) ";
}

std::vector<double> Waves::parameters() const {
  std::vector<double> all;
  for (const double frequency : frequencies) {
    // A sine is a cosine that is a quarter of a turn late, and each mix takes one of the two.
    if (frequency != 0) all.insert(all.end(), {frequency, frequency, 0, -0.25, 1, 0, 0, 1});
  }
  return all;
}

Waves find_waves(const Samples& samples) {
  const Samples some = samples.first(1000);
  const Matrix by_input = transpose(some.inputs);
  std::vector<Peak> peaks(by_input.rows());
  parallel_for(by_input.rows(), [&](Index input) {
    peaks[input] = strongest_peak(by_input.row(input).values<double>(), some.targets.values<double>());
  });
  Waves waves;
  for (const auto [frequency, share] : peaks) {
    waves.frequencies.push_back(frequency);
    waves.share = std::max(waves.share, share);
  }
  return waves;
}

}  // namespace tandem
