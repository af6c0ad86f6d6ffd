// HDBSCAN as named arrays. docs/models.md has the layout, which every later release must read. Only the spanning tree
// and the options are stored, so that no stored label can be at odds with them.

#include "core/dispatch.h"
#include "core/threads.h"
#include "matrix/matrix.h"
#include "spatial/hdbscan/state.h"
#include "tandem/spatial/hdbscan.h"

namespace tandem {
namespace {

const Matrix& stored_tensor(const IndexArrays& arrays, const std::string& name, Index rows, Index cols, Dtype dtype) {
  const auto found = arrays.tensors.find(name);
  if (found == arrays.tensors.end()) fail<DataError>("the clusters lack '{}'", name);
  require_like(found->second, rows, cols, Matrix(0, 0, dtype), name);
  return found->second;
}

template <Element T>
T stored_number(const IndexArrays& arrays, const std::string& name) {
  return *host_data<T>(stored_tensor(arrays, name, 1, 1, dtype_of<T>));
}

HdbscanOptions stored_options(const IndexArrays& arrays) {
  if (!arrays.metadata.contains("cluster_selection")) fail<DataError>("the clusters lack 'cluster_selection'");
  HdbscanOptions options{.min_cluster_size = stored_number<Index>(arrays, "min_cluster_size"),
                         .min_samples = stored_number<Index>(arrays, "min_samples"),
                         .selection = parse_cluster_selection(arrays.metadata.at("cluster_selection")),
                         .selection_epsilon = stored_number<double>(arrays, "selection_epsilon"),
                         .allow_single_cluster = arrays.metadata.contains("allow_single_cluster"),
                         .alpha = stored_number<double>(arrays, "alpha")};
  if (arrays.tensors.contains("max_cluster_size")) {
    options.max_cluster_size = stored_number<Index>(arrays, "max_cluster_size");
  }
  return options;
}

// The hierarchy indexes arrays by these values, so they are checked although a file has checksums.
template <class T>
void require_sound_edges(const SpanningTree& tree) {
  const std::span<const T> weights = tree.weights.values<T>();
  const std::span<const T> cores = tree.core_distances.values<T>();
  const std::span<const Index> ends = tree.edges.values<Index>();
  parallel_blocks(std::ssize(weights), rows_per_task(2), [&](Index begin, Index end) {
    for (Index edge = begin; edge < end; ++edge) {
      const T weight = weights[edge];
      if (!std::isfinite(weight) || weight < (edge > 0 ? weights[edge - 1] : 0)) {
        fail<DataError>("the spanning tree's weights do not rise from 0");
      }
      for (const Index row : ends.subspan(2 * edge, 2)) {
        if (row < 0 || row >= std::ssize(cores)) {
          fail<DataError>("the spanning tree has a row outside 0:{}", cores.size());
        }
        if (!(cores[row] >= 0 && cores[row] <= weight)) {
          fail<DataError>("the core distance of row {} does not fit the spanning tree", row);
        }
      }
    }
  });
}

}  // namespace

IndexArrays Hdbscan::arrays() const {
  const HdbscanOptions& chosen = options();
  const HdbscanState::AsFound& found = state_->found;
  const auto number = [](auto value) { return Matrix(1, 1, std::vector{value}); };
  IndexArrays arrays{{{"cluster_selection", std::string(to_string(chosen.selection))}},
                     {{"min_cluster_size", number(chosen.min_cluster_size)},
                      {"min_samples", number(chosen.min_samples.value_or(0))},
                      {"selection_epsilon", number(found.selection_epsilon)},
                      {"alpha", number(chosen.alpha)},
                      {"edges", found.tree.edges},
                      {"edge_weights", found.tree.weights},
                      {"core_distances", found.tree.core_distances}}};
  if (chosen.max_cluster_size) arrays.tensors["max_cluster_size"] = number(*chosen.max_cluster_size);
  if (chosen.allow_single_cluster) arrays.metadata["allow_single_cluster"] = "yes";
  if (found.degrees) arrays.metadata["edges_in_degrees"] = "yes";
  return arrays;
}

Hdbscan::Hdbscan(const NeighborIndex& index, const IndexArrays& arrays) {
  const Index rows = index.rows();
  const HdbscanOptions options = checked_options(stored_options(arrays), rows);
  const SpanningTree tree{stored_tensor(arrays, "edges", rows - 1, 2, Dtype::int64),
                          stored_tensor(arrays, "edge_weights", rows - 1, 1, index.dtype()),
                          stored_tensor(arrays, "core_distances", rows, 1, index.dtype())};
  with_real_type(index.dtype(), [&]<class T>() { require_sound_edges<T>(tree); });
  HdbscanState state{index, options, tree, flat_clusters(tree, options)};
  state.found.degrees = arrays.metadata.contains("edges_in_degrees");
  if (state.found.degrees && index.options().metric != Metric::haversine) {
    fail<DataError>("the clusters are in degrees, but the index is not for haversine");
  }
  state_ = in_unit_of_index(std::move(state));
}

}  // namespace tandem
