#pragma once

#include "tandem/io/share.h"

namespace tandem {

bool is_path_per_rank(const std::filesystem::path& path);

std::filesystem::path path_for_rank(const std::filesystem::path& path, const Cluster& cluster);

// A file that such a path names for a higher rank than the cluster has, if there is one.
std::optional<std::filesystem::path> file_past_ranks(const std::filesystem::path& path, const Cluster& cluster);

}  // namespace tandem
