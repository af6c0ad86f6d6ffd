#include "neighbors/gpu/build.h"

#include "device/gpu.h"
#include "matrix/access.h"

namespace tandem {
namespace {

// As in axis.cl and split_runs.cl.
constexpr Index tile = 1024;
constexpr int key_bytes = 3;
constexpr Index buckets = 256;
constexpr Index words_per_run = 4;

// Reorders tree.point_rows until every tile is a subtree.
void split_runs(Gpu& gpu, const Matrix& points, const Tree& tree) {
  const Program program("neighbors/gpu/split_runs.cl", points.dtype());
  const auto allocate = [&](Index count, Dtype dtype = Dtype::int32) {
    return Matrix(count, 1, dtype, tree.leaves.device(), "building the search index");
  };
  const Index rows = tree.rows;
  const auto cols = static_cast<int>(tree.cols);
  const Grid each_tile{ceil_div(rows, tile), group_size};
  const Index most_runs = ceil_div(rows, 2 * tile);
  const Matrix runs = allocate(most_runs * words_per_run);
  const Matrix origins = allocate(most_runs, points.dtype());
  const Matrix counts = allocate(most_runs * buckets);
  const Matrix tile_below = allocate(each_tile.groups);
  const Matrix tile_equal = allocate(each_tile.groups);
  const Matrix keys = allocate(rows);
  const Matrix result = window(tree.point_rows, 0, rows, 1);
  Matrix order = result;
  Matrix next_order = allocate(rows);

  for (Index span = tree.leaf_span() * tree_width; span > tile; span /= 2) {
    const Grid each_run{ceil_div(rows, span), group_size};
    gpu.kernel(program, "choose_axes")(each_run, points, cols, order, rows, span, runs, origins, counts);
    for (int byte = 0; byte < key_bytes; ++byte) {
      gpu.kernel(program, "count_bytes")(each_tile, points, cols, order, rows, span, runs, origins, byte, keys, counts);
      gpu.kernel(program, "narrow")(each_run, rows, span, runs, counts);
    }
    gpu.kernel(program, "count_tiles")(each_tile, keys, rows, span, runs, tile_below, tile_equal);
    gpu.kernel(program, "start_tiles")(each_run, rows, span, tile_below, tile_equal);
    gpu.kernel(program, "partition")(each_tile, points, cols, order, keys, rows, span, runs, tile_below, tile_equal,
                                     next_order, tree.split_axes, tree.split_values);
    std::swap(order, next_order);
  }
  if (!overlap(order, result)) result.copy_from(order);
}

}  // namespace

void build_on_gpu(const Matrix& points, const Tree& tree) {
  Gpu& gpu = gpu_of(points.device());
  const Program filling("neighbors/gpu/fill_tree.cl", points.dtype());
  const auto cols = static_cast<int>(tree.cols);
  const Index places = tree.point_rows.size();

  gpu.kernel(filling, "number_rows")(grid_of_items(places), tree.point_rows, tree.rows, places);
  if (tree.is_split()) {
    if (tree.rows > tile) split_runs(gpu, points, tree);
    gpu.kernel({"neighbors/gpu/split_tiles.cl", points.dtype()}, "split_tiles")(
        {ceil_div(tree.rows, tile), group_size}, points, cols, tree.point_rows, tree.rows, tree.split_axes,
        tree.split_values);
  }
  gpu.kernel(filling, "fill_leaves")(grid_of_items(places), points, cols, tree.point_rows, places, tree.leaves);
  if (!tree.is_split()) return;

  tree.for_each_level([&](Index first_node, Index nodes, Index children) {
    const Index first_child = first_node * tree_width + 1;
    const bool has_leaves = first_child == tree.first_leaf;
    const Matrix child_boxes = has_leaves ? tree.leaves : tree.boxes.slice(first_child, first_child + children);
    const Matrix child_rows =
        has_leaves ? tree.point_rows : tree.lowest_rows.slice(first_child, first_child + children);
    gpu.kernel(filling, "fill_nodes")(grid_of_items(nodes * tree.leaves.cols()), child_boxes, child_boxes.cols(),
                                      has_leaves ? Index{0} : tree.leaves.cols(), child_rows, children, cols,
                                      tree.boxes.slice(first_node, first_node + nodes),
                                      tree.lowest_rows.slice(first_node, first_node + nodes));
  });
}

}  // namespace tandem
