#pragma once

#include <cmath>

#include "distributed/collectives.h"
#include "tandem/io/table.h"

namespace tandem {

// Tells a table's real differences from those that rounding alone makes, as between 0.3 and 0.1 + 0.2.
class Rounding {
 public:
  // It is collective. A rank that has no rows has no say.
  Rounding(const Table& data, const Cluster& cluster)
      : is_wide_(is_true_anywhere(cluster, data.rows() > 0 && data.dtype() != Dtype::float32)) {}

  // How far values of this size may differ by rounding. Float32 has few digits to spare, and real data use them all.
  double at(double size) const { return (is_wide_ ? 0x1p-48 : 0x1p-23) * std::abs(size); }
  // Whether two values of this size really differ. Counts are exact, so any two of them do.
  bool differ(double a, double b, double size) const {
    return a != b && (std::abs(a - b) > at(size) || (is_count(a) && is_count(b)));
  }

 private:
  bool is_count(double value) const {
    return value == std::floor(value) && std::abs(value) <= (is_wide_ ? 0x1p53 : 0x1p24);
  }

  bool is_wide_;
};

}  // namespace tandem
