#include "tandem/model/scaling.h"

#include <cmath>
#include <numeric>

#include "cluster/collectives.h"
#include "core/dispatch.h"
#include "core/names.h"
#include "core/parallel.h"
#include "matrix/access.h"
#include "model/blocks.h"
#include "model/features.h"

namespace tandem {
namespace {

constexpr Names<Scale, 3> scale_names{"scaling", {"none", "standard", "image"}};

// Each column's mean, less an origin, and its sum of squared differences from that mean.
struct Moments {
  double count = 0;
  std::vector<double> means;
  std::vector<double> squares;

  // Chan, Golub and LeVeque (1979).
  void merge(const Moments& other) {
    const double share = other.count / (count + other.count);
    for (std::size_t col = 0; col < means.size(); ++col) {
      const double gap = other.means[col] - means[col];
      means[col] += gap * share;
      squares[col] += other.squares[col] + gap * count * share * gap;
    }
    count += other.count;
  }
};

auto fields_of(Moments& moments) { return std::tie(moments.count, moments.means, moments.squares); }

// The origin is the table's first row. A constant column then has exactly its value as mean, and one that is far from
// zero has the same mean however its rows are split.
template <class T>
Moments moments_of(const T* values, Index rows, const std::vector<double>& origin, const double* weights) {
  const Index cols = std::ssize(origin);
  const auto weight = [&](const T* row) { return weights != nullptr ? weights[(row - values) / cols] : 1; };
  Moments moments{weights != nullptr ? std::accumulate(weights, weights + rows, 0.0) : static_cast<double>(rows),
                  std::vector<double>(cols), std::vector<double>(cols)};
  const T* const end = values + rows * cols;
  for (const T* row = values; row != end; row += cols) {
    const double share = weight(row);
    for (Index col = 0; col < cols; ++col) moments.means[col] += share * (row[col] - origin[col]);
  }
  for (Index col = 0; col < cols; ++col) moments.means[col] /= moments.count;
  for (const T* row = values; row != end; row += cols) {
    const double share = weight(row);
    for (Index col = 0; col < cols; ++col) {
      const double gap = row[col] - origin[col] - moments.means[col];
      moments.squares[col] += share * gap * gap;
    }
  }
  return moments;
}

Moments measure(const Table& data, const std::vector<double>& origin, const std::vector<double>& weights,
                const ProgressCallback& progress) {
  const Index cols = data.cols();
  const Index task_rows = 4 * rows_per_task(cols);
  Moments total{0, std::vector<double>(cols), std::vector<double>(cols)};
  for_each_block(data.rows(), cols, "measuring", progress, [&](Index begin, Index end) {
    const Matrix block = data.read(begin, end);
    std::vector<Moments> parts(ceil_div(block.rows(), task_rows));
    with_real_type(block.dtype(), [&]<class T>() {
      parallel_blocks(block.rows(), task_rows, [&](Index first, Index last) {
        parts[first / task_rows] = moments_of(host_data<T>(block) + first * cols, last - first, origin,
                                              weights.empty() ? nullptr : &weights[begin + first]);
      });
    });
    for (const Moments& part : parts) total.merge(part);
  });
  return total;
}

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

  const Matrix first_rows = gather_all_rows(cluster, data.read(0, std::min<Index>(1, data.rows())).to(Dtype::float64));
  if (first_rows.rows() == 0) fail<DataError>("{} has no rows", data.source());
  const std::vector<double> origin = first_rows.row(0).to_vector<double>();

  Moments moments;
  for (const Moments& part : gather_values(cluster, measure(data, origin, weights, progress))) {
    if (moments.count == 0) {
      moments = part;
    } else if (part.count > 0) {
      moments.merge(part);
    }
  }
  for (Index col = 0; col < data.cols(); ++col) {
    const double deviation = std::sqrt(moments.squares[col] / moments.count);
    if (!std::isfinite(deviation)) {
      fail<DataError>("{}: the values in column {} are too large to scale", data.source(), data.file_columns()[col]);
    }
    scaling.offsets[col] = origin[col] + moments.means[col];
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
