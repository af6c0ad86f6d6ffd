#include "tandem/neighbors/index.h"

#include "cluster/collectives.h"
#include "matrix/access.h"
#include "neighbors/block_search.h"
#include "neighbors/buffer_tree.h"
#include "neighbors/on_devices.h"
#include "neighbors/on_ranks.h"
#include "tandem/core/profile.h"

namespace tandem {
namespace {

class FetchedRows final : public OwnRows {
 public:
  explicit FetchedRows(const std::shared_ptr<const IndexState>& index)
      : OwnRows(index), points_(together(index->share->cluster, [&] { return own_queries(*index->share); })) {}

  Index rows() const override { return points_.rows(); }
  Matrix read(Index begin, Index end) const override { return points_.slice(begin, end); }

 private:
  Matrix points_;
};

void check_queries(const IndexState& index, const RowSource& queries, const SearchOptions& options) {
  const Space& space = index.space;
  if (queries.cols() != space.given_cols()) {
    fail<ShapeError>("the queries have {} columns but the reference points have {}", queries.cols(),
                     space.given_cols());
  }
  if (queries.dtype() != space.dtype() && !(index.options.metric == Metric::haversine && is_real(queries.dtype()))) {
    fail<DtypeError>("the queries are {} but the reference points are {}", to_string(queries.dtype()),
                     to_string(space.dtype()));
  }
  if (options.exclude_own_row && queries.rows() > index.given_rows()) {
    fail<ShapeError>("exclude_own_row: {} queries cannot be the {} reference rows", queries.rows(), index.given_rows());
  }
}

// Runs body(the queries as stored points), once they are known to suit the index.
template <class Body>
auto with_embedded(const IndexState& index, const RowSource& queries, const SearchOptions& options, const Body& body) {
  return together(index.cluster(), [&] {
    if (const auto* own = dynamic_cast<const OwnRows*>(&queries); own != nullptr && own->belongs_to(index)) {
      return body(queries);
    }
    check_queries(index, queries, options);
    return body(EmbeddedRows(queries, index.space, Side::queries));
  });
}

void require_valid_k(const IndexState& index, Index k, const SearchOptions& options) {
  if (k < 1) fail<OptionError>("k must be at least 1, not {}", k);
  if (options.radius) return;
  if (k > index.rows) fail<ShapeError>("k is {} but there are only {} reference rows", k, index.rows);
  if (options.exclude_own_row && k == index.rows) {
    fail<ShapeError>("k is {} but each row has only {} others", k, index.rows - 1);
  }
}

// The result is made on `home`, or goes to the sink if there is one.
Neighbors search_into(const IndexState& index, const RowSource& queries, Index k, const SearchOptions& options,
                      const Device& home, Destination destination) {
  return with_embedded(index, queries, options, [&](const RowSource& points) {
    require_valid_k(index, k, options);
    if (destination.sink == nullptr) destination.whole = allocate_neighbors(points.rows(), k, points.dtype(), home);
    run_search({{index, points, options}, k, destination});
    return destination.whole;
  });
}

}  // namespace

Cluster IndexState::cluster() const { return share ? share->cluster : Cluster(); }

Index IndexState::given_rows() const {
  return share ? share->starts[share->cluster.rank() + 1] - share->starts[share->cluster.rank()] : rows;
}

void run_search(const Search& search) {
  if (search.index.share) return search_on_ranks(search);
  if (!search.index.replicas.empty()) return search_on_devices(search);
  search.index.is_buffered() ? search_buffer_tree(search) : search_in_blocks(search);
}

void search_to_sink(const IndexState& index, const RowSource& queries, Index k, const SearchOptions& options,
                    const Destination& destination) {
  search_into(index, queries, k, options, Device(), destination);
}

NeighborIndex::NeighborIndex(const Matrix& points, NeighborAlgorithm algorithm)
    : NeighborIndex(points, points.device(), algorithm) {}

NeighborIndex::NeighborIndex(const Matrix& points, const Device& device, NeighborAlgorithm algorithm)
    : NeighborIndex(MatrixSource(points), device, algorithm) {}

NeighborIndex::NeighborIndex(const RowSource& points, const Device& device, NeighborAlgorithm algorithm)
    : NeighborIndex(points, device, IndexOptions{.algorithm = algorithm}) {}

NeighborIndex::NeighborIndex(const RowSource& points, const Device& device, const IndexOptions& options)
    : NeighborIndex(points, device, options, Cluster()) {}

NeighborIndex::NeighborIndex(const RowSource& points, const Device& device, const IndexOptions& options,
                             const Cluster& cluster) {
  if (cluster.size() > 1) {
    cluster.together([&] { state_ = build_on_ranks(points, device, options, cluster); });
    return;
  }
  const Space space(options, points.cols(), points.dtype());
  state_ = build_index(EmbeddedRows(points, space, Side::reference), space, device, options);
}

Index NeighborIndex::rows() const { return state_->rows; }
Index NeighborIndex::cols() const { return state_->space.given_cols(); }
Dtype NeighborIndex::dtype() const { return state_->space.dtype(); }
const Device& NeighborIndex::device() const { return state_->device; }
const IndexOptions& NeighborIndex::options() const { return state_->options; }

SearchPlan NeighborIndex::plan(Index k) const {
  SearchPlan plan{algorithm(), state_->reason, std::ssize(state_->trees)};
  plan.depth = std::bit_width(static_cast<std::uint64_t>(plan.chunks - 1));
  for (const Tree& tree : state_->trees) {
    for (const Matrix& array : tree.arrays()) plan.index_bytes += array.bytes();
  }
  plan.device_bytes = plan.index_bytes;
  if (state_->is_buffered()) {
    const BufferSizes sizes = buffer_sizes(state_->replicas.empty() ? *state_ : *state_->replicas[0], k);
    plan.buffer_queries = sizes.buffer_queries;
    plan.batch_queries = sizes.batch_queries;
    plan.device_bytes = sizes.device_bytes;
  }
  return plan;
}

Matrix NeighborIndex::points() const {
  if (state_->share) fail<OptionError>("no rank has all the points of an index that is split among them");
  return StoredRows(state_, Side::reference).read(0, rows());
}

std::unique_ptr<RowSource> NeighborIndex::own_rows() const {
  if (state_->share) return std::make_unique<FetchedRows>(state_);
  return std::make_unique<StoredRows>(state_, Side::queries);
}

Neighbors NeighborIndex::search(const Matrix& queries, Index k, const SearchOptions& options) const {
  const Device& home = queries.device();
  if (!home.is_cpu() && std::ranges::count(device().members(), home) == 0) {
    // Other ranks hear of it in their search.
    state_->cluster().together([&] {
      fail<DeviceError>("the queries are on {} but the index is on {}", to_string(home), to_string(device()));
    });
  }
  if (home.is_cpu() || state_->is_self_contained()) {
    return search_into(*state_, MatrixSource(queries), k, options, home, {});
  }
  const Neighbors found = search(MatrixSource(queries), k, options);
  return {found.indices.to(home), found.distances.to(home)};
}

Neighbors NeighborIndex::search(const RowSource& queries, Index k, const SearchOptions& options) const {
  return search_into(*state_, queries, k, options, Device(), {});
}

void NeighborIndex::search(const RowSource& queries, Index k, RowSink& sink, const SearchOptions& options) const {
  search_to_sink(*state_, queries, k, options, {.sink = &sink});
}

std::vector<Index> NeighborIndex::count_within(const RowSource& queries, double radius,
                                               const SearchOptions& options) const {
  const ProfilePhase phase("count");
  return with_embedded(*state_, queries, options,
                       [&](const RowSource& points) { return count_in_radius({{*state_, points, options}, radius}); });
}

void NeighborIndex::within(const RowSource& queries, double radius, const std::vector<Index>& counts,
                           const std::function<void(Index, const NeighborLists&)>& take,
                           const SearchOptions& options) const {
  const ProfilePhase phase("search");
  with_embedded(*state_, queries, options, [&](const RowSource& points) {
    if (std::ssize(counts) != points.rows()) {
      fail<ShapeError>("there are {} counts for {} queries", counts.size(), points.rows());
    }
    list_in_radius({{*state_, points, options}, radius}, counts, take);
    return true;
  });
}

NeighborLists NeighborIndex::within(const RowSource& queries, double radius, const SearchOptions& options) const {
  const std::vector<Index> counts = count_within(queries, radius, options);
  const ProfilePhase phase("search");
  return with_embedded(*state_, queries, options, [&](const RowSource& points) {
    return all_in_radius({{*state_, points, options}, radius}, counts);
  });
}

}  // namespace tandem
