#include "tandem/spatial/hdbscan_options.h"

#include "core/names.h"

namespace tandem {
namespace {

constexpr Names<ClusterSelection, 2> selection_names{"way to select clusters", {"eom", "leaf"}};

}  // namespace

std::string_view to_string(ClusterSelection selection) { return selection_names[selection]; }
ClusterSelection parse_cluster_selection(std::string_view name) { return selection_names.parse(name); }

}  // namespace tandem
