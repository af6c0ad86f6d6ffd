#include "model/train/images/channel_scaling.h"

#include <cmath>

#include "core/fail.h"
#include "model/preprocess/moments.h"
#include "model/train/images/layout.h"
#include "tandem/model/internal/row_sample.h"
#include "tandem/model/internal/scaling.h"

namespace tandem {

Scaling fit_channel_scaling(const Table& images, const ImageShape& shape, const Cluster& cluster) {
  constexpr Index most_rows = 4096;
  const Moments pixels =
      moments_of(images.select_rows(sample_of_rows(images.rows(), most_rows, cluster)), {}, {}, cluster);
  struct Channel {
    double mean = 0;
    double within = 0, between = 0;  // The variance of a pixel among the images, and that of the pixels' means.
  };
  std::vector<Channel> channels(channel_count(shape));
  const double share = static_cast<double>(channels.size()) / static_cast<double>(shape.size());
  for (Index col = 0; col < shape.size(); ++col) channels[channel_of(shape, col)].mean += share * pixels.means[col];
  for (Index col = 0; col < shape.size(); ++col) {
    Channel& own = channels[channel_of(shape, col)];
    own.within += share * pixels.squares[col] / pixels.count;
    own.between += share * std::pow(pixels.means[col] - own.mean, 2);
  }

  Scaling scaling{Scale::image, pixels.means, std::vector<double>(shape.size())};
  for (Index col = 0; col < shape.size(); ++col) {
    const auto [mean, within, between] = channels[channel_of(shape, col)];
    if (!std::isfinite(within + between)) fail<DataError>("{}: the values are too large to scale", images.source());
    const bool has_background = between > within || within == 0;
    if (!has_background) scaling.offsets[col] = mean;
    scaling.divisors[col] =
        within == 0 ? constant_divisor(mean) : std::sqrt(has_background ? within : within + between);
  }
  return scaling;
}

}  // namespace tandem
