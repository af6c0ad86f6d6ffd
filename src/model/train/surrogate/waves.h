#pragma once

// Periodic features, with which a small network can follow many cycles.

#include "model/train/surrogate/samples.h"

namespace tandem {

// An input with a frequency gives itself, a cosine and a sine. Any other gives just itself.
struct Waves {
  std::vector<double> frequencies;  // For each input, in cycles per unit, or 0.
  double share = 0;                 // Of the target's mean square, that the strongest wave explains.

  Index inputs() const { return std::ssize(frequencies); }
  Index count() const { return inputs() - std::ranges::count(frequencies, 0.0); }
  Index outputs() const { return inputs() + 2 * count(); }

  // `orders` rows for each: its features and a 1, and then any changes of those along each input.
  Matrix features(const Matrix& rows, Index orders) const;
  // The layer `embed` that gives the features, or nothing without waves.
  std::string layer_text() const;
  std::vector<double> parameters() const;
};

// The frequency in each input at which the periodogram of the one target has a peak beyond chance, if there is one.
Waves find_waves(const Samples& samples);

}  // namespace tandem
