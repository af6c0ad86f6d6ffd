#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tandem/cluster/cluster.h"

namespace tandem::cli {

// How this process was started.
struct Launch {
  Cluster ranks;  // This process alone, unless mpirun or srun started several for one command.
  std::vector<std::string> arguments;
};

// Joins the processes that a launcher started. Processes that were given different arguments, or have no plug-in, are
// separate tasks: each works alone, with its own number in place of "{rank}" in its arguments.
Launch join_ranks(std::vector<std::string> arguments);

// Where this rank writes a file whose content is the same on every rank. Only the first rank writes it, unless the path
// has "{rank}". The result is empty for a rank that does not write.
std::filesystem::path path_to_write(const std::filesystem::path& path, const Cluster& ranks);

// Throws OptionError, which names `what`, if there are several ranks.
void require_one_rank(const Cluster& ranks, const std::string& what);

}  // namespace tandem::cli
