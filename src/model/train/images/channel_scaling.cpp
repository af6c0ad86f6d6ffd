#include "model/train/images/channel_scaling.h"

#include <cmath>

#include "core/fail.h"
#include "core/threads.h"
#include "distributed/collectives.h"
#include "model/preprocess/moments.h"
#include "model/preprocess/squash.h"
#include "model/train/images/layout.h"
#include "tandem/core/internal/warning.h"
#include "tandem/io/internal/table.h"
#include "tandem/model/internal/row_sample.h"
#include "tandem/model/internal/scaling.h"

namespace tandem {
namespace {

// Nine images in ten have all of a channel's values within `reach` of `centre`.
struct UsualRange {
  double centre = 0, reach = 0;
};

double value_at_share(std::vector<double> values, double share) {
  const auto at = values.begin() + static_cast<Index>(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, at);
  return *at;
}

std::vector<UsualRange> usual_ranges(const Matrix& sample, const ImageShape& shape) {
  std::vector<std::vector<Index>> columns(channel_count(shape));
  for (Index col = 0; col < shape.size(); ++col) columns[channel_of(shape, col)].push_back(col);
  const std::span<const double> all = sample.values<double>();
  std::vector<UsualRange> ranges(columns.size());
  parallel_for(std::ssize(ranges), [&](Index channel) {
    std::vector<double> means(sample.rows()), reaches(sample.rows());
    const auto for_each_value = [&](const auto& take) {
      for (Index row = 0; row < sample.rows(); ++row) {
        for (const Index col : columns[channel]) take(row, all[row * shape.size() + col]);
      }
    };
    for_each_value(
        [&](Index row, double value) { means[row] += value / static_cast<double>(columns[channel].size()); });
    const double centre = value_at_share(means, 0.5);
    for_each_value([&](Index row, double value) { reaches[row] = std::max(reaches[row], std::abs(value - centre)); });
    ranges[channel] = {centre, value_at_share(reaches, 0.9)};
  });
  return ranges;
}

// The value that is furthest beyond its channel's usual range, if any is so far that it would swamp a batch.
std::optional<double> wildest_value(const Table& images, const ImageShape& shape, const std::vector<UsualRange>& ranges,
                                    const Cluster& cluster) {
  double furthest = 30;
  std::optional<double> wildest;
  for (Index col = 0; const ColumnSummary& column : summarize_all(images, cluster)) {
    const auto [centre, reach] = ranges[channel_of(shape, col++)];
    for (const double value : {column.min, column.max}) {
      if (!(reach > 0 && std::abs(value - centre) > furthest * reach)) continue;
      furthest = std::abs(value - centre) / reach;
      wildest = value;
    }
  }
  return wildest;
}

// All that is within three times the usual range passes as it is.
Scaling squashing_scaling(const ImageShape& shape, const std::vector<UsualRange>& ranges) {
  Scaling scaling{Scale::robust, {}, {}};
  for (Index col = 0; col < shape.size(); ++col) {
    const auto [centre, reach] = ranges[channel_of(shape, col)];
    scaling.offsets.push_back(centre);
    scaling.divisors.push_back(reach > 0 ? 3 * reach / squash_knee : constant_divisor(centre));
  }
  return scaling;
}

Scaling standard_scaling(const Table& images, const ImageShape& shape, const Cluster& cluster) {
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

}  // namespace

Scaling fit_channel_scaling(const Table& images, const ImageShape& shape, const Cluster& cluster) {
  // Bytes have no room for a wild value.
  if (!is_true_anywhere(cluster, images.rows() > 0 && !images.holds_images()))
    return standard_scaling(images, shape, cluster);
  const Index most_rows = std::clamp<Index>((Index{1} << 21) / shape.size(), 32, 1024);
  const Table sample = images.select_rows(sample_of_rows(images.rows(), most_rows, cluster));
  const std::vector<UsualRange> ranges =
      usual_ranges(all_gather_rows(cluster, read_all(sample).to(Dtype::float64)), shape);
  const std::optional<double> wild = wildest_value(images, shape, ranges, cluster);
  if (!wild) return standard_scaling(images, shape, cluster);
  warn({Warning::Kind::data,
        fmt::format("{}: the value {:g} is far from those of nearly all the images, so the model squashes such values; "
                    "correct it or, if its size matters, pass --scale standard",
                    images.source(), *wild)});
  return squashing_scaling(shape, ranges);
}

}  // namespace tandem
