#include "spatial/hdbscan/state.h"

#include <numbers>

#include "core/fail.h"

namespace tandem {

HdbscanOptions checked_options(HdbscanOptions options, Index rows) {
  if (options.min_cluster_size < 2) {
    fail<OptionError>("min_cluster_size must be at least 2, not {}", options.min_cluster_size);
  }
  const Index min_samples = options.min_samples.value_or(options.min_cluster_size);
  if (min_samples < 1) fail<OptionError>("min_samples must be at least 1, not {}", min_samples);
  if (const Index most = options.max_cluster_size.value_or(1); most < 1) {
    fail<OptionError>("max_cluster_size must be at least 1, not {}", most);
  }
  if (!(options.selection_epsilon >= 0) || std::isinf(options.selection_epsilon)) {
    fail<OptionError>("the selection's epsilon must be finite and 0 or more, not {}", options.selection_epsilon);
  }
  if (!(options.alpha > 0) || std::isinf(options.alpha)) {
    fail<OptionError>("alpha must be finite and above 0, not {}", options.alpha);
  }
  if (min_samples > rows) {
    fail<ShapeError>("min_samples{} is {} but there {} only {} row{}",
                     options.min_samples ? "" : ", whose default is the least size of a cluster,", min_samples,
                     rows == 1 ? "is" : "are", rows, rows == 1 ? "" : "s");
  }
  options.min_samples = min_samples;
  return options;
}

std::shared_ptr<const HdbscanState> in_unit_of_index(HdbscanState state) {
  const HdbscanState::AsFound& found = state.found;
  state.options.selection_epsilon = found.selection_epsilon;
  state.tree = found.tree;
  state.clusters.levels = found.levels;
  if (found.degrees != state.index.options().degrees) {
    const auto convert = [&](double& angle) {
      constexpr double radians_per_degree = std::numbers::pi / 180;
      angle = found.degrees ? angle * radians_per_degree : angle / radians_per_degree;
    };
    convert(state.options.selection_epsilon);
    for (Matrix* angles : {&state.tree.weights, &state.tree.core_distances}) {
      *angles = angles->clone();
      std::ranges::for_each(angles->values<double>(), convert);
    }
    for (ClusterLevels& levels : state.clusters.levels) {
      convert(levels.limit);
      convert(levels.peak);
    }
  }
  return std::make_shared<const HdbscanState>(std::move(state));
}

}  // namespace tandem
