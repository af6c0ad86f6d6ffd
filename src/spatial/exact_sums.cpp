#include "spatial/exact_sums.h"

#include <bit>
#include <cmath>

#include "core/threads.h"
#include "distributed/collectives.h"
#include "matrix/matrix.h"

namespace tandem {
namespace {

constexpr int least_bit = -1074;  // Of a double.
constexpr int all_bits = 1024 - least_bit;

// A magnitude as mantissa * 2^exponent.
struct Binary {
  explicit Binary(double value) {
    const auto bits = std::bit_cast<std::uint64_t>(value);
    const auto field = static_cast<int>(bits >> 52 & 0x7ff);
    mantissa = (bits & ((std::uint64_t{1} << 52) - 1)) | std::uint64_t{field != 0} << 52;
    exponent = least_bit + std::max(field, 1) - 1;
  }

  std::uint64_t mantissa;
  int exponent;
};

}  // namespace

Weights checked_weights(const Weights& given, Index rows, std::string_view what, const Cluster& cluster) {
  if (!is_true_anywhere(cluster, given.has_value())) return std::nullopt;
  const std::span<const double> weights = given.value_or(std::span<const double>());
  if (std::ssize(weights) != rows) fail<ShapeError>("there are {} weights for {} {}", weights.size(), rows, what);
  const auto bad = std::ranges::find_if(weights, [](double weight) { return !std::isfinite(weight); });
  if (bad != weights.end()) {
    fail<DataError>("weight {} of the {} is {}; weights must be finite", bad - weights.begin(), what, *bad);
  }
  return weights;
}

Limbs::Limbs(std::span<const double> weights, int bits, const Cluster& cluster, std::span<const double> others)
    : weights_(weights), bits_(bits) {
  // For each exponent, the bits that any mantissa has.
  std::vector<std::uint64_t> mantissas(all_bits);
  for (const std::span<const double> some : {weights, others}) {
    for (const double weight : some) {
      const Binary binary(weight);
      mantissas[binary.exponent - least_bit] |= binary.mantissa;
    }
  }
  std::vector<double> uses(all_bits);
  for (int at = 0; at < all_bits; ++at) {
    for (std::uint64_t left = mantissas[at]; left != 0; left &= left - 1) uses[at + std::countr_zero(left)] = 1;
  }
  uses = all_reduce_sum(cluster, uses);
  for (int at = 0; at < all_bits; at += uses[at] > 0 ? bits : 1) {
    if (uses[at] > 0) exponents_.push_back(least_bit + at);
  }
}

Index Limbs::of(double weight, int exponent) const {
  const Binary binary(weight);
  const int shift = std::clamp(binary.exponent - exponent, -63, 63);
  const std::uint64_t moved = shift >= 0 ? binary.mantissa << shift : binary.mantissa >> -shift;
  const auto value = static_cast<Index>(moved & ((std::uint64_t{1} << bits_) - 1));
  return std::signbit(weight) ? -value : value;
}

Limb Limbs::at(int exponent) const {
  Limb limb{Matrix(std::ssize(weights_), 1, Dtype::int64), exponent};
  parallel_blocks(std::ssize(weights_), rows_per_task(1),
                  [&, values = host_data<Index>(limb.values)](Index begin, Index end) {
                    for (Index row = begin; row < end; ++row) values[row] = of(weights_[row], exponent);
                  });
  return limb;
}

void ExactSum::add(__int128_t value, int exponent) {
  const int place = exponent - least_exponent;
  const Index sign = value < 0 ? -1 : 1;
  auto magnitude = static_cast<__uint128_t>(sign * value);
  for (int digit = place / digit_bits; magnitude != 0; ++digit, magnitude >>= digit_bits) {
    const std::uint64_t part = std::uint64_t{static_cast<std::uint32_t>(magnitude)} << place % digit_bits;
    digits_[digit] += sign * static_cast<std::uint32_t>(part);
    digits_[digit + 1] += sign * static_cast<Index>(part >> digit_bits);
  }
  carry(digits_);
}

void ExactSum::carry(Digits& digits) {
  for (std::size_t at = 0; at + 1 < digits.size(); ++at) {
    digits[at + 1] += digits[at] >> digit_bits;
    digits[at] = static_cast<std::uint32_t>(digits[at]);
  }
}

void ExactSum::add_across(const Cluster& cluster) {
  const std::vector<Index> all = all_gather_lists(cluster, std::vector<Index>(digits_.begin(), digits_.end()));
  digits_ = {};
  for (std::size_t at = 0; at < all.size(); ++at) digits_[at % digits_.size()] += all[at];
  carry(digits_);
}

double ExactSum::rounded(int exponent) const {
  Digits digits = digits_;
  const bool is_negative = digits.back() < 0;
  if (is_negative) {
    for (Index& digit : digits) digit = -digit;
    carry(digits);
  }
  const auto bit = [&](int place) { return (digits[place / digit_bits] >> place % digit_bits & 1) != 0; };
  int top = static_cast<int>(digits.size()) * digit_bits - 1;
  while (top >= 0 && !bit(top)) --top;

  // The last place that a double keeps: after 53 bits, or fewer if it is subnormal.
  const int last = std::max(top - 52, least_bit - least_exponent - exponent);
  std::uint64_t kept = 0;
  for (int place = top; place >= last; --place) kept = 2 * kept + std::uint64_t{bit(place)};
  bool is_beyond_half = false;
  for (int place = 0; place < last - 1; ++place) is_beyond_half |= bit(place);
  kept += std::uint64_t{bit(last - 1) && (is_beyond_half || kept % 2 == 1)};
  const double magnitude = std::ldexp(static_cast<double>(kept), last + least_exponent + exponent);
  return is_negative ? -magnitude : magnitude;
}

}  // namespace tandem
