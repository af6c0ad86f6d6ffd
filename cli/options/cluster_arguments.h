#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "options/search_arguments.h"
#include "tandem/model/internal/cluster_columns.h"
#include "tandem/model/internal/table_clusters.h"

namespace tandem::cli {

// What `cluster` is asked for.
struct ClusterArguments {
  SearchArguments search{.output = "-"};  // The table and its index.
  TableClusterOptions options;
  std::string weights;
  std::filesystem::path tree_path, centroids_path, medoids_path, save_path;

  void declare(Parser& parser);
  // Throws OptionError for arguments that do not go together.
  void check_usage(const Cluster& ranks) const;

  ClusterColumnOptions column_options() const;
  std::vector<std::filesystem::path> further_outputs() const {
    return {tree_path, centroids_path, medoids_path, save_path};
  }
};

}  // namespace tandem::cli
