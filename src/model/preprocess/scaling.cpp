#include "tandem/model/internal/scaling.h"

#include <cmath>

#include "core/dispatch.h"
#include "core/names.h"
#include "core/threads.h"
#include "distributed/collectives.h"
#include "io/table.h"
#include "matrix/matrix.h"
#include "model/preprocess/moments.h"
#include "model/preprocess/rounding.h"
#include "model/preprocess/squash.h"
#include "tandem/core/internal/warning.h"
#include "tandem/io/internal/table.h"

namespace tandem {
namespace {

constexpr Names<Scale, 4> scale_names{"scaling", {"none", "standard", "image", "robust"}};

// Returns whether every result is finite.
template <bool squashes, bool takes_logs, class From, class To>
bool scale_block(const Matrix& block, const Scaling& scaling, To* to) {
  const From* from = host_data<From>(block);
  const double* const offsets = scaling.offsets.data();
  const double* const divisors = scaling.divisors.data();
  int faults = 0;
  for (Index row = 0, cols = block.cols(); row < block.rows(); ++row, from += cols, to += cols) {
    for (Index col = 0; col < cols; ++col) {
      const double x = takes_logs ? floored_log(from[col], scaling.log_floors[col]) : from[col];
      const double value = (x - offsets[col]) / divisors[col];
      to[col] = static_cast<To>(squashes ? squash(value) : value);
      faults |= std::abs(to[col]) <= std::numeric_limits<To>::max() ? 0 : 1;
    }
    if constexpr (squashes) {
      for (const Index col : scaling.code_columns) to[col] = static_cast<To>(from[col]);
    }
  }
  return faults == 0;
}

class ScaledRows final : public RowSource {
 public:
  ScaledRows(Table data, Scaling scaling, Dtype dtype)
      : data_(std::move(data)), scaling_(std::move(scaling)), dtype_(dtype) {}

  Index rows() const override { return data_.rows(); }
  Index cols() const override { return data_.cols(); }
  Dtype dtype() const override { return dtype_; }

  Matrix read(Index begin, Index end) const override {
    if (scaling_.scale == Scale::none && data_.dtype() == dtype_) return data_.read(begin, end);
    Matrix result(data_.slice(begin, end).rows(), cols(), dtype_, Device(), data_.source());
    read_scaled(data_, scaling_, begin, result);
    return result;
  }

 private:
  Table data_;
  Scaling scaling_;
  Dtype dtype_;
};

// Squares of smaller differences leave float64's range.
constexpr double smallest_deviation = 1e-150;

// Sets the deviation to zero where a column's values differ by rounding alone, as 0.3 and 0.1 + 0.2 do. Dividing by
// such a deviation would make that rounding a feature, and any later rounding a huge input.
void ignore_rounding_noise(const Table& data, const std::vector<double>& means, std::vector<double>& deviations,
                           const Cluster& cluster) {
  const Rounding rounding(data, cluster);
  std::vector<Index> suspects;
  for (Index col = 0; col < data.cols(); ++col) {
    const double size = std::abs(means[col]);
    const bool may_have_underflowed = size > 0 && rounding.at(size) < smallest_deviation;
    if (deviations[col] > 0 ? deviations[col] <= std::max(rounding.at(size), smallest_deviation)
                            : may_have_underflowed) {
      suspects.push_back(col);
    }
  }
  if (suspects.empty()) return;

  // A rare value hardly shows in the deviation, so the range decides.
  const std::vector<ColumnSummary> columns = summarize_all(data.select_columns(suspects), cluster);
  for (std::size_t i = 0; i < suspects.size(); ++i) {
    const Index col = suspects[i];
    const double range = columns[i].max - columns[i].min;
    if (rounding.differ(columns[i].min, columns[i].max, means[col])) {
      if (deviations[col] >= smallest_deviation) continue;
      fail<DataError>("{}: the values in column {} are too small to scale", data.source(), data.file_columns()[col]);
    }
    deviations[col] = 0;
    if (range < 1) continue;
    warn({Warning::Kind::data,
          fmt::format("{}: column {} varies by {:g} around {:g}, which is its last digit, so it counts as constant; "
                      "subtract an offset before the values are rounded",
                      data.source(), data.file_columns()[col], range, means[col])});
  }
}

// Leaves a constant column with the divisor zero, for the caller to replace.
Scaling measure(const Table& data, const std::vector<double>& weights, Scale scale, const ProgressCallback& progress,
                const Cluster& cluster) {
  Scaling scaling{scale, std::vector<double>(data.cols(), 0), std::vector<double>(data.cols(), 1)};
  if (scale == Scale::none) return scaling;

  const Moments moments = moments_of(data, weights, progress, cluster);
  scaling.offsets = moments.means;
  for (Index col = 0; col < data.cols(); ++col) {
    const double deviation = std::sqrt(moments.squares[col] / moments.count);
    if (!std::isfinite(deviation)) {
      fail<DataError>("{}: the values in column {} are too large to scale", data.source(), data.file_columns()[col]);
    }
    scaling.divisors[col] = scale == Scale::image ? 255 : deviation;
  }
  if (scale == Scale::standard) ignore_rounding_noise(data, scaling.offsets, scaling.divisors, cluster);
  return scaling;
}

}  // namespace

std::string_view to_string(Scale scale) { return scale_names[scale]; }
Scale parse_scale(std::string_view name) { return scale_names.parse(name); }

Scaling fit_scaling(const Table& data, Scale scale, const std::vector<double>& weights,
                    const ProgressCallback& progress, const Cluster& cluster) {
  if (scale == Scale::robust) {
    fail<OptionError>("the scale robust bends distances, so it is for networks; for a search, choose standard or none");
  }
  Scaling scaling = measure(data, weights, scale, progress, cluster);
  for (Index col = 0; col < data.cols(); ++col) {
    if (scaling.divisors[col] == 0) scaling.divisors[col] = constant_divisor(scaling.offsets[col]);
  }
  return scaling;
}

Scaling fit_target_scaling(const Table& targets, const std::vector<double>& weights, Scale scale,
                           const Cluster& cluster) {
  Scaling scaling = measure(targets, weights, scale == Scale::none ? scale : Scale::standard, {}, cluster);
  for (Index col = 0; col < targets.cols(); ++col) {
    // The divisor multiplies the network's error, so a large constant gets one just large enough to hide its rounding.
    const double size = std::abs(scaling.offsets[col]);
    if (scaling.divisors[col] == 0)
      scaling.divisors[col] = std::max(std::min(constant_divisor(size), 1.0), 0x1p-30 * size);
  }
  return scaling;
}

Scaling fit_count_scaling(const Table& targets, const std::vector<double>& weights, Scale scale,
                          const Cluster& cluster) {
  Scaling scaling = measure(targets, weights, Scale::none, {}, cluster);
  if (scale == Scale::none) return scaling;
  scaling.scale = Scale::standard;
  const Moments moments = moments_of(targets, weights, {}, cluster);
  for (Index col = 0; const double mean : moments.means) {
    if (!std::isfinite(mean)) {
      fail<DataError>("{}: the values in column {} are too large to scale", targets.source(),
                      targets.file_columns()[col]);
    }
    scaling.divisors[col++] = mean > 0 ? mean : 1;
  }
  return scaling;
}

// Float32's rounding of a large constant must not become an input, and a later change in a small one must not vanish.
double constant_divisor(double value) {
  return std::isnormal(value) && std::abs(std::logb(value)) > 12 ? std::abs(value) : 1;
}

bool needs_float64(const Scaling& scaling, Index col) {
  const double spread = scaling.divisors[col];
  // Rounding moves a logarithm by the same amount anywhere within float32's range.
  if (const double floor = log_floor(scaling, col); floor > 0)
    return 0x1p-24 > 1e-3 * spread || floor < 0x1p-110 || std::exp(scaling.offsets[col] + 4 * spread) > 0x1p110;
  return std::abs(scaling.offsets[col]) * 0x1p-24 > 1e-3 * spread || spread < 0x1p-110 || spread > 0x1p110;
}

bool needs_float64(const Scaling& scaling) {
  for (Index col = 0; col < std::ssize(scaling.offsets); ++col) {
    if (needs_float64(scaling, col)) return true;
  }
  return false;
}

void read_scaled(const Table& data, const Scaling& scaling, Index begin, const Matrix& out) {
  const Index cols = data.cols();
  read_numbers_in_blocks(
      data, begin, begin + out.rows(), rows_per_task(data.file_cols()), [&](Index first, Index, const Matrix& block) {
        with_real_type(block.dtype(), [&]<class From>() {
          with_real_type(out.dtype(), [&]<class To>() {
            To* const to = host_data<To>(out) + first * cols;
            const auto scale = scaling.scale == Scale::robust ? scale_block<true, false, From, To>
                               : has_logarithms(scaling)      ? scale_block<false, true, From, To>
                                                              : scale_block<false, false, From, To>;
            if (scale(block, scaling, to)) return;
            const Index at = std::find_if(to, to + block.size(), [](To value) { return !std::isfinite(value); }) - to;
            fail<DataError>("{}: {} is too large for {}", data.locate(begin + first + at / cols, at % cols),
                            host_data<From>(block)[at], to_string(out.dtype()));
          });
        });
      });
}

std::unique_ptr<RowSource> scaled(const Table& data, const Scaling& scaling, Dtype dtype) {
  require_real(dtype, "scaled");
  if (std::ssize(scaling.offsets) != data.cols() || std::ssize(scaling.divisors) != data.cols()) {
    fail<ShapeError>("{} has {} columns, but the scaling is for {}", data.source(), data.cols(),
                     scaling.offsets.size());
  }
  if (!scaling.log_floors.empty() &&
      (scaling.scale != Scale::standard || std::ssize(scaling.log_floors) != data.cols()))
    fail<OptionError>("logarithms need the scale standard, and a floor for each column");
  return std::make_unique<ScaledRows>(data, scaling, dtype);
}

}  // namespace tandem
