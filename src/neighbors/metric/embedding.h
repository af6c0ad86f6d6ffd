#pragma once

#include <limits>

#include "neighbors/tree/tree.h"
#include "tandem/neighbors/index.h"

namespace tandem {

// What the kernels know of a metric.
struct KernelMetric {
  Norm norm = Norm::squared_l2;
  Matrix periods;  // 1 x cols, or empty. A column that does not wrap has the largest finite period.

  bool is_euclidean() const { return norm == Norm::squared_l2 && box.empty(); }
};

enum class RowRole : std::uint8_t { reference, queries };

inline std::string_view name_of(RowRole role) {
  return role == RowRole::reference ? "the reference points" : "the queries";
}

// Where a periodic column's values are brought. Released indexes have the second, which rounds small negative values.
enum class Wrap : std::uint8_t { from_minus_half, from_zero };

class TinyHashes;

// A metric as a norm on stored points: it turns rows into such points, and keys into distances. All of that is done
// by the host, whose sines are the same whatever the device.
class MetricEmbedding {
 public:
  MetricEmbedding(const IndexOptions& options, Index cols, Dtype dtype, Wrap wrap = Wrap::from_minus_half);
  // The same, with points stored multiplied by 2^exponent as magnitudes.h describes, and no row marked yet.
  MetricEmbedding with_exponent(int exponent) const;

  Index given_cols() const { return given_cols_; }
  Index cols() const;
  Dtype dtype() const { return dtype_; }
  KernelMetric kernel_metric(const Device& device) const;
  // Whether rows are stored as they are, and a device can turn keys into distances itself.
  bool is_plain() const { return embeds_unchanged() && exponent_ == 0; }
  const std::vector<double>& periods() const { return periods_; }
  Wrap wrap() const { return wrap_; }

  int exponent() const { return exponent_; }
  const std::shared_ptr<TinyHashes>& tiny_hashes() const { return tiny_hashes_; }
  // Beside a stored value of at least this, no gap has a subnormal key.
  double tiny_threshold() const;
  // That of the least normal key.
  double underflow_distance() const;

  // Without the power of two. `first_row` is for messages.
  Matrix embed(const Matrix& rows, Index first_row, RowRole role) const;
  // In place, on the CPU.
  void convert_points_to_queries(const Matrix& points) const;
  void convert_keys_to_distances(const Matrix& keys) const;
  // The greatest finite key whose distance is at most `radius`.
  double key_limit(std::optional<double> radius) const;

 private:
  bool embeds_unchanged() const {
    return periods_.empty() && metric_ != Metric::cosine && metric_ != Metric::haversine;
  }
  template <class T>
  T distance_of(T key) const;
  void embed_row(const double* from, double* to, Index row, RowRole role) const;

  Metric metric_;
  std::vector<double> periods_;
  bool degrees_;
  bool longitude_first_;
  Index given_cols_;
  Dtype dtype_;
  Wrap wrap_;
  int exponent_ = 0;
  double unit_ = 1;  // 2^-exponent
  std::shared_ptr<TinyHashes> tiny_hashes_;
};

// The greatest magnitude of a coordinate whose keys cannot overflow.
double largest_coordinate(Dtype dtype, Index cols);

// Rows of a source, embedded as they are read.
class EmbeddedRows final : public RowSource {
 public:
  EmbeddedRows(const RowSource& source, const MetricEmbedding& embedding, RowRole role)
      : source_(source), embedding_(embedding), role_(role) {}

  Index rows() const override { return source_.rows(); }
  Index cols() const override { return embedding_.cols(); }
  Dtype dtype() const override { return embedding_.dtype(); }
  Matrix read(Index begin, Index end) const override {
    return embedding_.embed(source_.read(begin, end), begin, role_);
  }

 private:
  const RowSource& source_;
  const MetricEmbedding& embedding_;
  RowRole role_;
};

}  // namespace tandem
