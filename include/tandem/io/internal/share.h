#pragma once

#include "tandem/io/share.h"

namespace tandem {

// Whether the path holds "{rank}", which path_for_rank() replaces with this rank's number.
bool is_path_per_rank(const std::filesystem::path& path);
std::filesystem::path path_for_rank(const std::filesystem::path& path, const Cluster& cluster);

// An existing file that a path with "{rank}" names for a higher rank than the cluster has.
std::optional<std::filesystem::path> file_past_ranks(const std::filesystem::path& path, const Cluster& cluster);

}  // namespace tandem
