#pragma once

// Sums of products of weights without rounding, so that no bit depends on the order of the terms.

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "tandem/cluster/cluster.h"
#include "tandem/matrix/matrix.h"

namespace tandem {

using Weights = std::optional<std::span<const double>>;

// The weights, if any rank has some. Throws unless each then has a finite one for each of its `rows`.
Weights checked_weights(const Weights& given, Index rows, std::string_view what, const Cluster& cluster);

// Some weights' bits from one power of two up, as whole numbers with the weights' signs.
struct Limb {
  Matrix values;  // A column of int64, on the CPU.
  int exponent;
};

// Cuts finite weights into limbs of `bits` bits, at most 62. The sum of each limb times 2^exponent is the weight. All
// ranks get the same exponents, and none for bits that are 0 in every weight and in all of `others`.
class Limbs {
 public:
  Limbs(std::span<const double> weights, int bits, const Cluster& cluster, std::span<const double> others = {});

  const std::vector<int>& exponents() const { return exponents_; }
  Limb at(int exponent) const;
  Index of(double weight, int exponent) const;

 private:
  std::span<const double> weights_;
  int bits_;
  std::vector<int> exponents_;
};

// A sum in fixed point that spans every product of two doubles.
class ExactSum {
 public:
  // Adds value * 2^exponent, for the exponents of two limbs together.
  void add(__int128_t value, int exponent);
  // Becomes the sum over all ranks.
  void add_across(const Cluster& cluster);
  // The nearest double to the sum times 2^exponent, with ties to even.
  double rounded(int exponent = 0) const;

 private:
  static constexpr int digit_bits = 32;
  static constexpr int least_exponent = -2176;
  using Digits = std::array<Index, 140>;

  // Leaves each digit but the last from 0 up to 2^32.
  static void carry(Digits& digits);

  Digits digits_ = {};
};

}  // namespace tandem
