#pragma once

// Keeps squared gaps from overflowing or vanishing.
//
// Very small or large points are stored multiplied by a power of two. That is exact, so it changes no bit of a key but
// the exponent. If the magnitudes span too much, some stored values are still *fine*: so small that the key of a gap
// beside them can underflow. That matters only for two rows that differ in fine values alone, which would pass for
// twins. Each row's fine values are therefore hashed into a mark, and rows found that close must have equal marks.

#include <cmath>
#include <mutex>

#include "neighbors/execute/state.h"

namespace tandem {

// 2 to this power and its inverse are both normal doubles.
constexpr int greatest_exponent = 1000;

// The index's power of two does not suit the values. Another may.
class OutOfScale final : public DataError {
 public:
  using DataError::DataError;
};

// Embedded points that are 2^exponent times their given size.
struct PrescaledRows {
  const RowSource& points;
  int exponent = 0;
};

Extremes extremes_of(const PrescaledRows& rows, const ProgressCallback& progress);
// The least change from 0 that leaves no value fine, or else the most that leaves room for larger queries.
int exponent_with_headroom(const MetricEmbedding& embedding, Extremes rows);
// One that resolves as much as can be, for values that are all known.
int exponent_for_all(const MetricEmbedding& embedding, Extremes values);

// Names the first NaN or infinity. `first_row` is for the message.
void require_finite_rows(const Matrix& rows, Index first_row, RowRole role);
// A copy on the CPU, or the values themselves if the exponent is 0.
Matrix times_power_of_two(const Matrix& values, int exponent);

// For each row, the hash of its fine values, or 0 if it has none. Any thread may call it.
class TinyHashes {
 public:
  // Empty if no row has been marked.
  std::span<const std::uint32_t> all() const;
  // Zeros at first.
  std::span<std::uint32_t> writable(Index rows);

 private:
  mutable std::mutex mutex_;
  std::vector<std::uint32_t> hashes_;
};

// Embedded rows as `space` stores them. Reading checks and marks them; reference rows are marked in the space.
class ScaledRows final : public RowSource {
 public:
  ScaledRows(const PrescaledRows& source, const MetricEmbedding& embedding, RowRole role);

  Index rows() const override { return source_.points.rows(); }
  Index cols() const override { return embedding_.cols(); }
  Dtype dtype() const override { return embedding_.dtype(); }
  Matrix read(Index begin, Index end) const override;

  // For queries, once they have been read. Each throws OutOfScale if underflow may have changed the answer.
  void require_resolved(std::optional<double> radius) const;
  // Without `starts`, each query has a row of `found`.
  void require_resolved(Index first_query, const Neighbors& found, std::span<const Index> starts = {}) const;

 private:
  void hash_tiny_values(const Matrix& rows, Index first_row, double threshold) const;

  PrescaledRows source_;
  const MetricEmbedding& embedding_;
  RowRole role_;
  std::shared_ptr<TinyHashes> hashes_;
};

// Reads every row, for the checks and marks.
void read_through(const ScaledRows& rows);

// build_index() for points of any magnitude. Ordinary ones are stored as they are, and read no more often.
std::shared_ptr<const IndexState> build_in_scale(const RowSource& embedded, const MetricEmbedding& embedding,
                                                 const Device& device, const IndexOptions& options);
// A copy with a power of two that suits these queries better, or null. The last one made is kept.
std::shared_ptr<const IndexState> rescaled_for(const IndexState& index, const PrescaledRows& queries,
                                               const ProgressCallback& progress);

}  // namespace tandem
