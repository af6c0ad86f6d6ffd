#include "neighbors/backend.h"

#include <cmath>

#include "device/gpu.h"
#include "matrix/access.h"
#include "neighbors/gpu/build.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// Longer lists would not stay in registers, so a larger k takes several passes.
constexpr Index most_per_pass = 512;
constexpr Index most_fixed_cols = 32;

int slots_for(Index k) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(ceil_div(std::min(k, most_per_pass), team_size))));
}

Kernel query_kernel(const Matrix& like, const std::string& name) {
  return gpu_of(like.device()).kernel({"neighbors/gpu/queries.cl", like.dtype()}, name);
}

Matrix order_by_home(const Tree& tree, const Matrix& queries) {
  const Index count = queries.rows();
  const int shift = home_shift(tree, count);
  const Matrix homes(count, 1, Dtype::int32, tree.leaves.device(), "sorting the queries");
  const Matrix tickets = homes.create();
  const Matrix home_sizes = homes.create(tree.leaf_span() >> shift);
  Matrix order = homes.create();
  fill(home_sizes, 0);
  query_kernel(queries, "find_homes")(grid_of_items(count), queries, count, static_cast<int>(tree.cols),
                                      tree.split_axes, tree.split_values, static_cast<std::uint32_t>(tree.leaf_count),
                                      static_cast<std::uint32_t>(tree.leaf_span()), shift, homes, tickets, home_sizes);
  query_kernel(queries, "start_homes")({1, group_size}, home_sizes, static_cast<int>(home_sizes.rows()));
  query_kernel(queries, "order_queries")(grid_of_items(count), homes, tickets, home_sizes, count, order);
  return order;
}

// Runs a search kernel, whose last parameters are those of best.cl's Pass, and turns its squares into distances.
template <class... Arguments>
void run_passes(const Kernel& kernel, const Grid& grid, const SearchBlock& block, const Arguments&... arguments) {
  const auto& [indices, distances] = block.found;
  const Index k = indices.cols();
  for (Index rank = 0; rank < k; rank += most_per_pass) {
    kernel(grid, arguments..., indices, distances, k, rank, static_cast<int>(std::min(most_per_pass, k - rank)),
           block.first_own_row);
  }
  if (distances.dtype() == Dtype::float64 || gpu_of(distances.device()).capabilities().exact_square_root) {
    query_kernel(distances, "take_roots")(grid_of_items(distances.size()), distances, distances.size());
  } else {
    const Matrix on_host = distances.to(Device());
    for (float& value : on_host.values<float>()) value = std::sqrt(value);
    distances.copy_from(on_host);
  }
}

class GpuSearchBackend final : public SearchBackend {
  std::optional<Index> first_row_beyond(const Matrix& points, double limit) const override {
    const Matrix first_row(1, 1, Dtype::int32, points.device());
    fill(first_row, -1);
    query_kernel(points, "find_beyond")(grid_of_items(points.size()), points, points.size(), points.cols(), limit,
                                        first_row);
    const auto row = first_row.at<Index>(0, 0);
    return row < 0 ? std::nullopt : std::optional(row);
  }

  void build(const Matrix& points, const Tree& tree) const override { build_on_gpu(points, tree); }

  void walk(const Tree& tree, const SearchBlock& block) const override {
    Gpu& gpu = gpu_of(tree.leaves.device());
    Program program("neighbors/gpu/walk.cl", tree.leaves.dtype());
    program.define("SLOTS", slots_for(block.found.indices.cols()));
    program.define("FIXED_COLS", tree.cols <= most_fixed_cols ? tree.cols : 0);
    const Index count = block.queries.rows();
    run_passes(gpu.kernel(program, "walk"), grid_of_teams(gpu, count), block, tree.leaves, tree.point_rows, tree.boxes,
               tree.lowest_rows, static_cast<std::uint32_t>(tree.first_leaf), static_cast<int>(tree.cols),
               block.queries, order_by_home(tree, block.queries), count);
  }

  void scan(const Tree& tree, const SearchBlock& block) const override {
    Gpu& gpu = gpu_of(tree.leaves.device());
    const int slots = slots_for(block.found.indices.cols());
    const int tile_queries = std::max(1, 4 / slots);
    Program program("neighbors/gpu/scan.cl", tree.leaves.dtype());
    program.define("SLOTS", slots).define("TILE_QUERIES", tile_queries);
    const Index count = block.queries.rows();
    run_passes(gpu.kernel(program, "scan"), grid_of_teams(gpu, ceil_div(count, tile_queries)), block, tree.leaves,
               tree.leaf_count, static_cast<int>(tree.cols), block.queries, count);
  }
};

}  // namespace

const SearchBackend& gpu_search_backend() {
  static const GpuSearchBackend backend;
  return backend;
}

}  // namespace tandem
