#include "neighbors/query/backend.h"

#include <cmath>

#include "device/launch.h"
#include "neighbors/gpu/build.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// Longer lists of the best would not stay in registers, so a larger k takes several passes.
constexpr Index most_per_pass = 512;
constexpr Index most_fixed_cols = 32;
// The bits of Pass::has in best.cl.
constexpr int has_limits = 1, has_numbers = 2;
static_assert(tree_width == team_size);

int slots_for(Index k) {
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(ceil_div(std::min(k, most_per_pass), team_size))));
}

Kernel query_kernel(const Matrix& like, const std::string& name) {
  return gpu_of(like.device()).kernel({"neighbors/gpu/queries.cl", like.dtype()}, name);
}

Matrix order_by_home(const Tree& tree, const Matrix& queries, const Device& device) {
  const Index count = queries.rows();
  const int shift = home_shift(tree, count);
  const Matrix homes(count, 1, Dtype::int32, device, "sorting the queries");
  const Matrix tickets = homes.create();
  const Matrix home_sizes = homes.create(tree.leaf_span() >> shift);
  Matrix order = homes.create();
  fill(home_sizes, 0);
  query_kernel(queries, "find_homes")(grid_of_items(count), queries, count, static_cast<int>(tree.box_cols),
                                      tree.split_axes, tree.split_values, static_cast<std::uint32_t>(tree.leaf_count),
                                      static_cast<std::uint32_t>(tree.leaf_span()), shift, homes, tickets, home_sizes);
  query_kernel(queries, "start_homes")({1, group_size}, home_sizes, static_cast<int>(home_sizes.rows()));
  query_kernel(queries, "order_queries")(grid_of_items(count), homes, tickets, home_sizes, count, order);
  return order;
}

// A program with the definitions that best.cl and norms.cl need.
Program program_for(std::string_view file, const SearchBlock& block) {
  return Program(file, block.queries.dtype())
      .define("SLOTS", slots_for(block.found.indices.cols()))
      .define("HAS_LIMITS", has_limits)
      .define("HAS_NUMBERS", has_numbers)
      .define("IS_SQUARED_L2", int{block.metric.norm == Norm::squared_l2})
      .define("IS_L1", int{block.metric.norm == Norm::l1})
      .define("PERIODIC", int{!block.metric.periods.empty()})
      .define("HAS_CODES", int{block.metric.has_codes});
}

// Runs a kernel whose last parameters are those of best.cl's Pass.
template <class... Arguments>
void run_passes(const Kernel& kernel, Index teams, const SearchBlock& block, const Arguments&... arguments) {
  const Index k = block.found.indices.cols();
  const int has = (block.limits.empty() ? 0 : has_limits) + (block.numbers.empty() ? 0 : has_numbers);
  Index rank = 0;
  do {
    kernel(grid_of_teams(gpu_of(block.queries.device()), teams), arguments..., block.found.indices,
           block.found.distances, k, rank, static_cast<int>(std::min(most_per_pass, k - rank)), block.limit,
           block.limits, block.first_own_row, block.numbers, has);
    rank += most_per_pass;
  } while (rank < k);
}

void walk(const Tree& tree, const SearchBlock& block, const Matrix& offsets, const Device& device) {
  Program program = program_for("neighbors/gpu/walk.cl", block);
  program.define("FIXED_COLS", tree.cols <= most_fixed_cols ? tree.cols : 0)
      .define("ROTATED_COLS", tree.is_rotated() ? tree.box_cols : 0)
      .define("LEVELS", tree.leaf_count <= Index{1} << 20 ? 4 : 6)  // Levels cost time; values, compilations.
      .define("WITHIN", int{!offsets.empty()});
  const Index count = block.queries.rows();
  Matrix rotated = block.queries;
  if (tree.is_rotated()) {
    rotated = Matrix(count, tree.box_cols, rotated.dtype(), device, "turning the queries");
    rotate_on_gpu(tree, block.queries, rotated);
    const RotationSlack slack(tree.cols, rotated.dtype());
    for (const auto& [name, line] :
         {std::pair<std::string, RotationSlack::Line>{"NEAR", slack.near}, {"FAR", slack.far}}) {
      program.define(name + "_SHRINK", fmt::format("{:a}", line.shrink));
      program.define(name + "_MARGIN", fmt::format("{:a}", line.margin));
      program.define(name + "_FLOOR", fmt::format("{:a}", line.floor));
    }
  }
  run_passes(gpu_of(device).kernel(program, "walk"), count, block, tree.leaves, tree.point_rows,
             static_cast<std::uint32_t>(tree.leaf_count), tree.bounds, tree.lowest_rows,
             static_cast<std::uint32_t>(tree.is_split() ? tree.first_leaf : 0), static_cast<int>(tree.cols),
             block.metric.periods, block.queries, rotated,
             tree.is_split() ? order_by_home(tree, rotated, device) : Matrix(), count, offsets);
}

void scan(const Tree& tree, const SearchBlock& block, const Device& device) {
  const int tile_queries = std::max(1, 4 / slots_for(block.found.indices.cols()));
  Program program = program_for("neighbors/gpu/scan.cl", block);
  program.define("TILE_QUERIES", tile_queries);
  const Index count = block.queries.rows();
  run_passes(gpu_of(device).kernel(program, "scan"), ceil_div(count, tile_queries), block, tree.leaves, tree.leaf_count,
             static_cast<int>(tree.cols), block.metric.periods, block.queries, count);
}

// How many queries' products with every point fit the budget, beside a centred copy of the points. 0 means: scan.
Index shortlist_batch(const Tree& tree, const SearchBlock& block, const Device& device) {
  if (!ShortlistBound::suits(tree, block) || block.found.indices.cols() > most_per_pass || !block.limits.empty())
    return 0;
  const std::size_t real = size_of(tree.leaves.dtype());
  const std::size_t fixed = tree.leaves.bytes() + (tree.point_rows.size() + tree.cols) * real;
  if (2 * fixed > available_memory(device) || tree.leaves.bytes() > device.largest_allocation()) return 0;
  // Half is left for the product's own work space.
  const std::size_t room =
      std::min({(available_memory(device) - fixed) / 2, device.largest_allocation(), std::size_t{2} << 30});
  const auto most = static_cast<Index>(room / ((tree.point_rows.size() + tree.cols) * real));
  return most < 8 ? 0 : ceil_div(block.queries.rows(), ceil_div(block.queries.rows(), most));
}

void shortlist(const Tree& tree, const SearchBlock& block, Index batch, const Device& budgeted) {
  Gpu& gpu = gpu_of(budgeted);
  const Dtype dtype = tree.leaves.dtype();
  const bool tf32 = dtype == Dtype::float32 && gpu.capabilities().tf32;
  const Device device = tf32 ? budgeted.with_tf32() : budgeted;
  const ShortlistBound error(tree.cols, dtype, tf32 ? 0x1.01p-9 : 0);
  const Program program = program_for("neighbors/gpu/shortlist.cl", block);
  const auto allocate = [&](Index rows, Index cols) {
    return Matrix(rows, cols, dtype, device, "shortlisting neighbours");
  };
  const Index pitch = tree.point_rows.size();
  const auto cols = static_cast<int>(tree.cols);
  const Matrix center = allocate(1, cols);
  const Matrix points = allocate(cols, pitch);
  const Matrix norms = allocate(1, pitch);
  const Matrix all_centered = allocate(batch, cols);
  const Matrix all_products = allocate(batch, pitch);
  gpu.kernel(program, "find_center")(grid_of_items(cols), tree.leaves, tree.leaf_count, cols, center);
  gpu.kernel(program, "center_points")(grid_of_items(pitch), tree.leaves, tree.rows, pitch, cols, center, points,
                                       norms);

  for (Index begin = 0; begin < block.queries.rows(); begin += batch) {
    const Index count = std::min(batch, block.queries.rows() - begin);
    const SearchBlock part = block.part(begin, begin + count);
    const Matrix centered = all_centered.slice(0, count);
    const Matrix products = all_products.slice(0, count);
    centered.copy_from(part.queries);
    add_row(centered, center, -1);
    multiply(centered, points, products);
    run_passes(gpu.kernel(program, "pick"), count, part, tree.leaves, tree.rows, pitch, cols, norms, part.queries,
               centered, products, count, error.slack, error.floor);
  }
}

void take_roots(const Matrix& keys) {
  if (keys.dtype() == Dtype::float64 || gpu_of(keys.device()).capabilities().exact_square_root) {
    query_kernel(keys, "take_roots")(grid_of_items(keys.size()), keys, keys.size());
    return;
  }
  const Matrix roots = keys.to(Device());
  for (float& value : roots.values<float>()) value = std::sqrt(value);
  keys.copy_from(roots);
}

class GpuSearchBackend final : public SearchBackend {
  std::optional<Index> first_row_outside(const Matrix& points, double least, double greatest) const override {
    const Matrix first_row(1, 1, Dtype::int32, points.device());
    fill(first_row, -1);
    query_kernel(points, "find_outside")(grid_of_items(points.size()), points, points.size(), points.cols(), least,
                                         greatest, first_row);
    const auto row = first_row.at<Index>(0, 0);
    return row < 0 ? std::nullopt : std::optional(row);
  }

  void build(const Matrix& points, const Tree& tree, const AxisWeights& weights,
             const std::function<void(Index)>& /*on_progress*/) const override {
    build_on_gpu(points, tree, weights);
  }

  void find_nearest(const Tree& tree, const SearchBlock& block, const Device& device) const override {
    if (tree.is_split()) {
      walk(tree, block, {}, device);
    } else if (const Index batch = shortlist_batch(tree, block, device); batch > 0) {
      shortlist(tree, block, batch, device);
    } else {
      scan(tree, block, device);
    }
    if (block.takes_roots) take_roots(block.found.distances);
  }

  void find_within(const Tree& tree, const SearchBlock& block, const Matrix& offsets,
                   const Device& device) const override {
    walk(tree, block, offsets, device);
  }
};

}  // namespace

const SearchBackend& gpu_search_backend() {
  static const GpuSearchBackend backend;
  return backend;
}

}  // namespace tandem
