// Sends each point to the rank of its region, and builds there.

#include "core/dispatch.h"
#include "distributed/collectives.h"
#include "neighbors/builder.h"
#include "neighbors/builder/partitioner.h"
#include "neighbors/execute.h"
#include "neighbors/execute/buffers.h"
#include "tandem/core/profile.h"

namespace tandem {
namespace {

struct NumberedPoints {
  Matrix points, rows;
};

// A rank with no rows has no say in the dtype.
MetricEmbedding common_embedding(const RowSource& points, const IndexOptions& options, const Cluster& cluster) {
  if (const Index cols = broadcast(cluster, points.cols()); cols != points.cols()) {
    fail<ShapeError>("the reference points have {} columns, but those of rank 0 have {}", points.cols(), cols);
  }
  require_real(points.dtype(), "NeighborIndex");
  const bool is_double = is_true_anywhere(cluster, points.rows() > 0 && points.dtype() == Dtype::float64);
  return {options, points.cols(), is_double ? Dtype::float64 : Dtype::float32};
}

template <class T>
Partitioner<T> shared_partitioner(const Matrix& points, const MetricEmbedding& embedding, const RankShard& shard) {
  const Index ranks = shard.cluster.size();
  // Even the sample of a small table is no more than a rank's share.
  const Index step = std::max(ranks, shard.starts.back() / sample_size(ranks, points.cols()));
  std::vector<Index> rows = sampled_rows(points.rows(), step);
  std::vector<T> sample;
  for (Index& row : rows) {
    std::ranges::copy(points.row(row).values<T>(), std::back_inserter(sample));
    row += shard.first_given_row();
  }
  sample = all_gather_lists(shard.cluster, sample);
  rows = all_gather_lists(shard.cluster, rows);
  // Every rank must make the same splits, so the weights come from the shared sample.
  AxisWeights weights = embedding.has_codes()
                            ? axis_weights(MatrixSource(Matrix(std::ssize(rows), points.cols(), sample)), embedding)
                            : AxisWeights();
  return {std::move(sample), std::move(rows), points.cols(), ranks, std::move(weights)};
}

// Returns the points of this rank's region. Each copy of the points is freed as soon as the next is made.
template <class T>
NumberedPoints send_to_regions(Matrix points, const MetricEmbedding& embedding, const RankShard& shard) {
  const Partitioner<T> partitioner = shared_partitioner<T>(points, embedding, shard);
  const Index first_row = shard.first_given_row();
  std::vector<std::int32_t> order(points.rows());
  std::vector<Index> counts(shard.cluster.size());
  {
    std::vector<std::int32_t> homes(points.rows());
    parallel_blocks(
        points.rows(), rows_per_task(points.cols()), [&, values = host_data<T>(points)](Index begin, Index end) {
          for (Index row = begin; row < end; ++row) {
            homes[row] = static_cast<std::int32_t>(partitioner.chunk_of(values + row * points.cols(), first_row + row));
          }
        });
    for (const std::int32_t home : homes) ++counts[home];
    std::vector<Index> next(counts.size());
    std::exclusive_scan(counts.begin(), counts.end(), next.begin(), Index{0});
    for (std::int32_t row = 0; const std::int32_t home : homes) order[next[home]++] = row++;
  }
  Matrix leaving(points.rows(), points.cols(), points.dtype(), Device(), "rows for other ranks");
  gather_numbered(std::exchange(points, {}), order, leaving);
  const Route route(shard.cluster, counts);
  const Matrix arrived = route.send(std::exchange(leaving, {}));
  const Matrix rows(std::ssize(order), 1, Dtype::int64);
  std::ranges::transform(order, host_data<Index>(rows), [&](Index row) { return first_row + row; });
  return {arrived, route.send(rows)};
}

template <class T>
TopTree regions_of(const NumberedPoints& own, const Cluster& cluster) {
  const Index cols = own.points.cols();
  std::vector<T> corners(2 * cols, std::numeric_limits<T>::infinity());
  const T* point = host_data<T>(own.points);
  for (Index row = 0; row < own.points.rows(); ++row, point += cols) {
    for (Index col = 0; col < cols; ++col) {
      corners[col] = std::min(corners[col], point[col]);
      corners[cols + col] = row == 0 ? point[col] : std::max(corners[cols + col], point[col]);
    }
  }
  // Ties are pruned by 32 bits of the row. A number that is too low only prunes less.
  const Index lowest_row = own.rows.empty() ? -1 : std::min<Index>(own.rows.at<Index>(0, 0), UINT32_MAX - 1);

  const TopTree top(cluster.size(), cols, own.points.dtype());
  for (Index rank = 0; const auto& [of_rank, row] : all_gather(cluster, std::pair(corners, lowest_row))) {
    top.set_box(rank++, of_rank, static_cast<std::uint32_t>(row));
  }
  return top;
}

}  // namespace

SharedIndex build_on_ranks(const RowSource& own_points, const Device& device, const IndexOptions& options,
                           const Cluster& cluster) {
  const MetricEmbedding given = common_embedding(own_points, options, cluster).fitted_to(own_points, options, cluster);
  if (own_points.rows() > INT32_MAX) fail<ShapeError>("a rank gives at most {} rows", INT32_MAX);
  Matrix points = given.embed(read_all(own_points).to(given.dtype()), 0, RowRole::reference);
  const Extremes own = extremes_of({MatrixSource(points)}, options.progress);
  Extremes all;
  for (const auto& [least, greatest] : all_gather(cluster, std::pair(own.least, own.greatest)))
    all.include({least, greatest});
  const MetricEmbedding embedding = given.with_exponent(exponent_with_headroom(given, all));
  points = read_all(ScaledRows({MatrixSource(points)}, embedding, RowRole::reference));

  // A query's neighbours come from all ranks, so each needs every row's hash.
  if (TinyHashes& hashes = *embedding.tiny_hashes(); is_true_anywhere(cluster, !hashes.all().empty())) {
    const std::span<const std::uint32_t> own_hashes = hashes.writable(points.rows());
    const std::vector<std::uint32_t> gathered =
        all_gather_lists(cluster, std::vector(own_hashes.begin(), own_hashes.end()));
    std::ranges::copy(gathered, hashes.writable(std::ssize(gathered)).begin());
  }
  return build_stored_on_ranks(std::move(points), embedding, device, options, cluster);
}

SharedIndex build_stored_on_ranks(Matrix points, const MetricEmbedding& embedding, const Device& device,
                                  const IndexOptions& options, const Cluster& cluster) {
  const auto shard = std::make_shared<RankShard>(RankShard{cluster, rank_offsets(cluster, points.rows())});
  NumberedPoints own;
  with_real_type(embedding.dtype(), [&]<class T>() {
    const ProfilePhase phase("deal_rows");
    own = send_to_regions<T>(std::move(points), embedding, *shard);
    shard->regions = regions_of<T>(own, cluster);
  });
  shard->rows = own.rows;
  shard->local = build_index(MatrixSource(own.points), embedding, device, options);

  auto all = std::make_shared<IndexState>(*shard->local);
  all->rows = shard->starts.back();
  all->shard = shard;
  all->executor = &ranks_executor;
  return all;
}

}  // namespace tandem
