#include "tandem/model/scaling.h"

#include <cmath>

#include "core/dispatch.h"
#include "core/names.h"
#include "core/parallel.h"
#include "matrix/access.h"
#include "model/features.h"
#include "model/moments.h"

namespace tandem {
namespace {

constexpr Names<Scale, 3> scale_names{"scaling", {"none", "standard", "image"}};

class ScaledRows final : public RowSource {
 public:
  ScaledRows(Table data, Scaling scaling, Dtype dtype)
      : data_(std::move(data)), scaling_(std::move(scaling)), dtype_(dtype) {}

  Index rows() const override { return data_.rows(); }
  Index cols() const override { return data_.cols(); }
  Dtype dtype() const override { return dtype_; }

  Matrix read(Index begin, Index end) const override {
    Matrix raw = data_.read(begin, end);
    if (scaling_.scale == Scale::none && raw.dtype() == dtype_) return raw;
    Matrix result(raw.rows(), raw.cols(), dtype_, Device(), data_.source());
    with_real_type(raw.dtype(), [&]<class From>() {
      with_real_type(dtype_, [&]<class To>() {
        parallel_blocks(raw.rows(), rows_per_task(cols()), [&](Index first, Index last) {
          for (Index row = first; row < last; ++row) {
            scale_row(host_data<From>(raw) + row * cols(), host_data<To>(result) + row * cols(), begin + row);
          }
        });
      });
    });
    return result;
  }

 private:
  template <class From, class To>
  void scale_row(const From* from, To* to, Index row) const {
    for (Index col = 0, count = cols(); col < count; ++col) {
      to[col] = static_cast<To>((from[col] - scaling_.offsets[col]) / scaling_.divisors[col]);
      if (!std::isfinite(to[col])) {
        fail<DataError>("{}: {} is too large for {}", data_.locate(row, col), from[col], to_string(dtype_));
      }
    }
  }

  Table data_;
  Scaling scaling_;
  Dtype dtype_;
};

}  // namespace

std::string_view to_string(Scale scale) { return scale_names[scale]; }
Scale parse_scale(std::string_view name) { return scale_names.parse(name); }

Scaling fit_scaling(const Table& data, Scale scale, const ProgressCallback& progress) {
  return fit_weighted_scaling(data, {}, scale, progress, {});
}

Scaling fit_weighted_scaling(const Table& data, const std::vector<double>& weights, Scale scale,
                             const ProgressCallback& progress, const Cluster& cluster) {
  Scaling scaling{scale, std::vector<double>(data.cols(), 0), std::vector<double>(data.cols(), 1)};
  if (scale == Scale::none) return scaling;

  const Moments moments = moments_of(data, weights, progress, cluster);
  for (Index col = 0; col < data.cols(); ++col) {
    const double deviation = std::sqrt(moments.squares[col] / moments.count);
    if (!std::isfinite(deviation)) {
      fail<DataError>("{}: the values in column {} are too large to scale", data.source(), data.file_columns()[col]);
    }
    scaling.offsets[col] = moments.means[col];
    if (deviation > 0) scaling.divisors[col] = deviation;
    if (scale == Scale::image) scaling.divisors[col] = 255;
  }
  return scaling;
}

std::unique_ptr<RowSource> scaled(const Table& data, const Scaling& scaling, Dtype dtype) {
  require_real(dtype, "scaled");
  if (std::ssize(scaling.offsets) != data.cols() || std::ssize(scaling.divisors) != data.cols()) {
    fail<ShapeError>("{} has {} columns, but the scaling is for {}", data.source(), data.cols(),
                     scaling.offsets.size());
  }
  return std::make_unique<ScaledRows>(data, scaling, dtype);
}

}  // namespace tandem
