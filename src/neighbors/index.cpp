#include "tandem/neighbors/index.h"

#include <cmath>
#include <limits>

#include "core/dispatch.h"
#include "core/names.h"
#include "core/parallel.h"
#include "device/profiled.h"
#include "matrix/access.h"
#include "neighbors/block_search.h"

namespace tandem {

struct NeighborIndex::State {
  Tree tree;
  NeighborAlgorithm algorithm;
};

namespace {

constexpr Names<NeighborAlgorithm, 3> algorithm_names{"algorithm", {"auto", "kd_tree", "brute"}};

// Beyond about fifty columns, boxes prune too little to repay testing them.
NeighborAlgorithm choose_algorithm(Index rows, Index cols) {
  return cols <= 50 && rows > 256 ? NeighborAlgorithm::kd_tree : NeighborAlgorithm::brute;
}

std::shared_ptr<const NeighborIndex::State> build(Matrix points, const Device& device, NeighborAlgorithm algorithm) {
  require_real(points.dtype(), "NeighborIndex");
  constexpr Index most_rows = std::numeric_limits<std::int32_t>::max();
  if (points.cols() == 0) fail<ShapeError>("the reference points have no columns");
  if (points.rows() > most_rows) {
    fail<ShapeError>("an index holds at most {} rows, but there are {}", most_rows, points.rows());
  }
  if (points.device() != device) points = points.to(device);
  const Profiled profiled("build_index", points.dtype(), points.device(), 2 * points.bytes());
  require_searchable(points, 0, "the reference points");
  if (algorithm == NeighborAlgorithm::automatic) algorithm = choose_algorithm(points.rows(), points.cols());
  Tree tree(points, device, algorithm == NeighborAlgorithm::kd_tree);
  search_backend(points.device()).build(points, tree);
  return std::make_shared<const NeighborIndex::State>(NeighborIndex::State{std::move(tree), algorithm});
}

void require_valid_search(const NeighborIndex& index, const RowSource& queries, Index k, const SearchOptions& options) {
  if (queries.cols() != index.cols()) {
    fail<ShapeError>("the queries have {} columns but the reference points have {}", queries.cols(), index.cols());
  }
  if (queries.dtype() != index.dtype()) {
    fail<DtypeError>("the queries are {} but the reference points are {}", to_string(queries.dtype()),
                     to_string(index.dtype()));
  }
  if (k < 1) fail<OptionError>("k must be at least 1, not {}", k);
  if (k > index.rows()) fail<ShapeError>("k is {} but there are only {} reference rows", k, index.rows());
  if (options.exclude_own_row && k == index.rows()) {
    fail<ShapeError>("k is {} but each row has only {} others", k, index.rows() - 1);
  }
  if (options.exclude_own_row && queries.rows() > index.rows()) {
    fail<ShapeError>("exclude_own_row: {} queries cannot be the {} reference rows", queries.rows(), index.rows());
  }
}

}  // namespace

std::string_view to_string(NeighborAlgorithm algorithm) { return algorithm_names[algorithm]; }
NeighborAlgorithm parse_neighbor_algorithm(std::string_view name) { return algorithm_names.parse(name); }

NeighborIndex::NeighborIndex(const Matrix& points, NeighborAlgorithm algorithm)
    : NeighborIndex(points, points.device(), algorithm) {}

NeighborIndex::NeighborIndex(const Matrix& points, const Device& device, NeighborAlgorithm algorithm)
    : state_(build(points, device, algorithm)) {}

NeighborIndex::NeighborIndex(const RowSource& points, const Device& device, NeighborAlgorithm algorithm)
    : NeighborIndex(read_all(points, device), device, algorithm) {}

Index NeighborIndex::rows() const { return state_->tree.rows; }
Index NeighborIndex::cols() const { return state_->tree.cols; }
Dtype NeighborIndex::dtype() const { return state_->tree.leaves.dtype(); }
const Device& NeighborIndex::device() const { return state_->tree.leaves.device(); }
NeighborAlgorithm NeighborIndex::algorithm() const { return state_->algorithm; }

Matrix NeighborIndex::points() const {
  const Tree& tree = state_->tree;
  const auto on_host = [](const Matrix& matrix) { return matrix.device().is_cpu() ? matrix : matrix.to(Device()); };
  const Matrix leaves = on_host(tree.leaves);
  const Matrix point_rows = on_host(tree.point_rows);
  Matrix result(rows(), cols(), dtype());
  with_real_type(dtype(), [&]<class T>() {
    parallel_blocks(tree.rows, rows_per_task(tree.cols), [&](Index begin, Index end) {
      for (Index place = begin; place < end; ++place) {
        const T* from = host_data<T>(leaves) + place / tree_width * leaves.cols() + place % tree_width;
        T* to = host_data<T>(result) + host_data<std::int32_t>(point_rows)[place] * tree.cols;
        for (Index col = 0; col < tree.cols; ++col) to[col] = from[col * tree_width];
      }
    });
  });
  return result;
}

Neighbors NeighborIndex::search(const Matrix& queries, Index k, const SearchOptions& options) const {
  const MatrixSource source(queries);
  require_valid_search(*this, source, k, options);
  if (!queries.device().is_cpu() && queries.device() != device()) {
    fail<DeviceError>("the queries are on {} but the index is on {}", to_string(queries.device()), to_string(device()));
  }
  Neighbors found = allocate_neighbors(queries.rows(), k, dtype(), queries.device());
  search_in_blocks(state_->tree, source, k, options, {.whole = found});
  return found;
}

void NeighborIndex::search(const RowSource& queries, Index k, RowSink& sink, const SearchOptions& options) const {
  require_valid_search(*this, queries, k, options);
  search_in_blocks(state_->tree, queries, k, options, {.sink = &sink});
}

double search_operations(Index rows, Index cols, Index queries, Index k) {
  const auto all = static_cast<double>(rows);
  const bool is_tree = choose_algorithm(rows, cols) == NeighborAlgorithm::kd_tree;
  // A walk looks at about twice as many points for every two more columns.
  const double visited =
      is_tree ? std::min(all, 30.0 * static_cast<double>(k) * std::exp2(static_cast<double>(cols) / 2)) : all;
  // Building, and keeping the best, are branches and cache misses, counted as the arithmetic that takes as long.
  const double per_query = 3 * static_cast<double>(cols) * visited + 1000 * static_cast<double>(k);
  return (is_tree ? 3000 * all : 0) + static_cast<double>(queries) * per_query;
}

}  // namespace tandem
