#pragma once

// Batch normalisation (Ioffe and Szegedy 2015) of a convolution's sums z, and the activation that follows it:
//
//   y = exp(log gain) * (z - mean) / deviation + shift,   value = activation(y).
//
// The gain is positive, so a normalisation can be folded into its convolution across a fused maxpool.
//
// Each direction takes three steps. The convolution that writes z, or the deltas of y, *tallies* two sums for each
// channel in its epilogue. One small step adds the tallies in a fixed order, and *settles* each channel's factors. Then
// they are applied. That is a pass of its own, since a convolution reads each value once for each place in its kernel.

#include <cstdint>

#include "tandem/matrix/matrix.h"
#include "tandem/nn/layers.h"

namespace tandem {

enum class Statistics : std::uint8_t {
  batch,    // The batch's mean and variance, which the running ones follow.
  running,  // The running ones.
  adopted,  // The batch's, with the gain and the shift set so that y = z.
};

// The matrices have a column for each channel.
struct Normalization {
  Activation activation = Activation::linear;
  Matrix parameters;  // A row of log gains and a row of shifts.
  Matrix gradient;    // Of those.
  Matrix running;     // A row of means and a row of variances.
  Matrix factors;     // The rows that normalization.cl lists, padded with zeros to a multiple of factor_columns.

  Index channels() const { return parameters.cols(); }
};

constexpr Index factor_rows = 6, factor_columns = 64;
constexpr double least_variance = 1e-5;  // Added to each variance.

// `tallies` is [part][2][channel]. Going forward it has the sums of z and z^2, and going back those of the deltas of y
// and of their products with y. `places` counts the values of one channel in the whole batch.
class NormalizationBackend {
 public:
  virtual ~NormalizationBackend() = default;

  // The parts that one call writes for that many places, before any pooling.
  virtual Index parts(Index places) const = 0;

  // The running statistics move the share `momentum` of the way to the batch's.
  virtual void settle(const Normalization& own, Statistics statistics, double momentum, const Matrix& tallies,
                      Index places) const = 0;
  virtual void apply(const Normalization& own, const Matrix& sums, const Matrix& values) const = 0;

  // Turns the deltas of the values into those of y, and tallies them, where no convolution above has done so.
  virtual void tally_deltas(const Normalization& own, const Matrix& sums, const Matrix& deltas,
                            const Matrix& tallies) const = 0;
  // Writes the gradient too.
  virtual void settle_deltas(const Normalization& own, Statistics statistics, const Matrix& tallies,
                             Index places) const = 0;
  // Turns the deltas of y into those of z.
  virtual void apply_to_deltas(const Normalization& own, const Matrix& sums, const Matrix& deltas) const = 0;
};

const NormalizationBackend& cpu_normalization_backend();
const NormalizationBackend& gpu_normalization_backend();

inline const NormalizationBackend& normalization_backend(const Device& device) {
  return device.is_cpu() ? cpu_normalization_backend() : gpu_normalization_backend();
}

}  // namespace tandem
