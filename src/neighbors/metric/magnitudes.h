#pragma once

// Keeps squared gaps from overflowing or vanishing.
//
// Very small or large points are stored multiplied by a power of two. That is exact, so it changes no bit of a key but
// the exponent. If the magnitudes span too much, some stored values are still *tiny*: so small that the key of a gap
// beside them can underflow. That matters only for two rows that differ in tiny values alone, which would pass for
// duplicates. Each row's tiny values are therefore hashed, and rows that are found that close must have equal hashes.

#include "neighbors/metric/embedding.h"

namespace tandem {

// 2 to this power and its inverse are both normal doubles.
constexpr int greatest_exponent = 1000;

// Thrown when the index's power of two does not suit the values. The caller may try another power.
class OutOfScale final : public DataError {
 public:
  using DataError::DataError;
};

// What an OutOfScale advises.
std::string_view remedy_for(Dtype dtype);

// Embedded points that are 2^exponent times their given size.
struct PrescaledRows {
  const RowSource& points;
  int exponent = 0;
};

// The range of some finite magnitudes other than 0, in the units that they were given in.
struct Extremes {
  double least = HUGE_VAL;
  double greatest = 0;

  void include(const Extremes& other) { *this = {std::min(least, other.least), std::max(greatest, other.greatest)}; }
};

Extremes extremes_of(const PrescaledRows& rows, const ProgressCallback& progress);
// Whether values of this range can be stored as they are.
bool is_ordinary(const MetricEmbedding& embedding, Extremes values);
// The exponent nearest to 0 that leaves no value tiny, or else the greatest that leaves room for larger queries.
int exponent_with_headroom(const MetricEmbedding& embedding, Extremes rows);
// The exponent that resolves the most, for when the queries' range is known too.
int exponent_for_all(const MetricEmbedding& embedding, Extremes values);

// A copy on the CPU, or the values themselves if the exponent is 0.
Matrix times_power_of_two(const Matrix& values, int exponent);

// Calls visit(first row, block) for all of `rows`, in blocks of a multiple of `unit` rows, and reports after each.
void for_each_row_block(const RowSource& rows, Index unit, std::string_view phase, const ProgressCallback& progress,
                        const std::function<void(Index, const Matrix&)>& visit);

// Embedded rows at the embedding's power of two. Reading checks their range and hashes their tiny values. The hashes of
// reference rows go to the embedding.
class ScaledRows : public RowSource {
 public:
  ScaledRows(const PrescaledRows& source, const MetricEmbedding& embedding, RowRole role);

  Index rows() const override { return source_.points.rows(); }
  Index cols() const override { return embedding_.cols(); }
  Dtype dtype() const override { return embedding_.dtype(); }
  Matrix read(Index begin, Index end) const override;
  const MetricEmbedding& embedding() const { return embedding_; }

  // Reads every row, only for the checks and the hashes.
  void read_through() const {
    for_each_row_block(*this, 1, {}, {}, [](Index, const Matrix&) {});
  }

  // These checks are for queries that have been read. Each throws OutOfScale if underflow may have changed the answer.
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

}  // namespace tandem
