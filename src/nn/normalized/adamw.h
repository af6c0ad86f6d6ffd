#pragma once

#include "nn/normalized/normalized_network.h"

namespace tandem {

// AdamW for a normalised network. Only the layers' weights decay.
class AdamW {
 public:
  AdamW(const NormalizedNetwork& network, double decay);

  // A row of mean gradients and a row of mean squares.
  const Matrix& moments() const { return moments_; }
  // `gradient` is rows to be summed, and `step` counts from 0.
  void update(const Matrix& gradient, Index step, double rate) const;

 private:
  Matrix parameters_, moments_, shares_;
  double decay_;
};

}  // namespace tandem
