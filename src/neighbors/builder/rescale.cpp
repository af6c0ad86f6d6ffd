// Builds an index at the power of two that its points need, or that some queries do.

#include "neighbors/builder.h"

namespace tandem {
namespace {

// Reference rows, unscaled. Reading throws OutOfScale at the first sign that they need a power of two.
class OrdinaryRows final : public ScaledRows {
 public:
  using ScaledRows::ScaledRows;

  Matrix read(Index begin, Index end) const override {
    Matrix points = ScaledRows::read(begin, end);
    const bool has_tiny_values = !embedding().tiny_hashes()->all().empty();
    if (!has_tiny_values || is_ordinary(embedding(), extremes_of({MatrixSource(points)}, {}))) return points;
    throw OutOfScale("the reference points are very small");
  }
};

}  // namespace

SharedIndex build_in_scale(const RowSource& embedded, const MetricEmbedding& embedding, const Device& device,
                           const IndexOptions& options) {
  const auto after_measuring = [&] {
    const Extremes rows = extremes_of({embedded}, options.progress);
    const MetricEmbedding scaled =
        embedding.with_exponent(is_ordinary(embedding, rows) ? 0 : exponent_with_headroom(embedding, rows));
    return build_index(ScaledRows({embedded}, scaled, RowRole::reference), scaled, device, options);
  };
  if (!is_ordinary(embedding, {})) return after_measuring();
  try {
    return build_index(OrdinaryRows({embedded}, embedding, RowRole::reference), embedding, device, options);
  } catch (const OutOfScale&) {
    return after_measuring();
  }
}

SharedIndex rescaled_for(const IndexState& index, const PrescaledRows& queries, const ProgressCallback& progress) {
  if (index.shard) return nullptr;
  const MetricEmbedding& embedding = index.embedding;
  const auto stored = [&] { return StoredRows(index, RowRole::reference); };
  // No lock is held while the callback runs, since that may wait for another thread that searches.
  IndexState::Rescaled& kept = *index.rescaled;
  std::unique_lock lock(kept.mutex);
  const std::optional<Extremes> known = kept.rows;
  SharedIndex copy = kept.index;
  lock.unlock();

  const Extremes rows = known ? *known : extremes_of({stored(), embedding.exponent()}, progress);
  Extremes all = extremes_of(queries, progress);
  all.include(rows);
  const MetricEmbedding scaled = embedding.with_exponent(exponent_for_all(embedding, all));
  const bool loses_digits = scaled.exponent() < embedding.exponent() &&
                            std::ldexp(rows.least, scaled.exponent()) < least_normal(embedding.dtype());
  if (scaled.exponent() == embedding.exponent() || loses_digits) return nullptr;

  if (copy && copy->embedding.exponent() == scaled.exponent()) return copy;

  IndexOptions options = index.options;
  if (!index.is_buffered()) options.algorithm = NeighborAlgorithm::automatic;  // There may be no room for a second.
  options.progress = progress;
  copy = build_index(ScaledRows({stored(), embedding.exponent()}, scaled, RowRole::reference), scaled, index.device,
                     options);
  lock.lock();
  kept.rows = rows;
  return kept.index = copy;
}

}  // namespace tandem
