#include "tandem/spatial/dbscan.h"

#include "neighbors/index/asking.h"
#include "spatial/dbscan/across_trees.h"
#include "spatial/dbscan/cores.h"
#include "spatial/dbscan/in_tree.h"
#include "spatial/exact_sums.h"
#include "tandem/core/profile.h"

namespace tandem {
namespace {

DbscanClusters cluster_asked(const Asked& asked, double radius, const DbscanOptions& options) {
  if (!(radius >= 0)) fail<OptionError>("the radius must be 0 or more, not {}", radius);
  if (options.min_samples < 1) fail<OptionError>("min_samples must be at least 1, not {}", options.min_samples);
  const IndexState& index = asked.index;
  const Weights weights = checked_weights(options.weights, index.given_rows(), "rows", index.cluster());
  asked.points.require_resolved(radius);

  const auto cores_by_row = [&](const RowSearch& search) {
    return weights ? cores_by_weight(search, options.min_samples, *weights)
                   : cores_by_count(search, options.min_samples);
  };
  if (index.rows == 0 || !index.is_device_resident() || !TreeDbscan::fits(index.rows, index.device)) {
    const RowSearch search(index, radius, options.progress);
    return cluster_across_trees(search, cores_by_row(search));
  }
  const TreeDbscan in_tree(index.embedding, index.trees[0], index.device, radius, options.progress);
  Matrix kinds = weights ? in_tree.kinds_by_place(cores_by_row({index, radius, options.progress}))
                         : in_tree.kinds_by_count(options.min_samples);
  return in_tree.clusters(std::move(kinds));
}

}  // namespace

DbscanClusters dbscan(const NeighborIndex& index, double radius, const DbscanOptions& options) {
  const ProfilePhase phase("dbscan");
  const Device& device = options.result_device;
  require_result_device(state_of(index), device, "the labels are wanted");
  DbscanClusters found;
  ask_about_own_rows(state_of(index), std::clamp<Index>(options.min_samples, 1, tree_width), options.progress,
                     [&](const Asked& asked) { found = cluster_asked(asked, radius, options); });
  return {moved_to(found.labels, device), moved_to(found.core_rows, device), found.count};
}

}  // namespace tandem
