#include "process/ranks.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "tandem/core/error.h"
#include "tandem/core/internal/printable.h"
#include "tandem/core/threads.h"
#include "tandem/device/device.h"
#include "tandem/io/internal/share.h"

namespace tandem::cli {
namespace {

std::optional<Cluster> launched_for(const std::vector<std::string>& arguments) {
  // Help, the version and the plug-in's source are needed before there is a plug-in.
  if (arguments.empty() || arguments[0].starts_with('-') || arguments[0] == "mpi-plugin") return std::nullopt;
  try {
    return Cluster::launched();
  } catch (const MissingPlugin& missing) {
    if (std::ranges::any_of(arguments, [](const std::string& text) { return is_path_per_rank(text); })) throw;
    std::fprintf(stderr, "tandem: this process does the whole job alone: %s\n", printable(missing.what()).c_str());
    return std::nullopt;
  }
}

}  // namespace

Launch join_ranks(std::vector<std::string> arguments) {
  const std::optional<Cluster> launched = launched_for(arguments);
  if (!launched) return {{}, std::move(arguments)};
  if (const int sharing = launched->ranks_on_own_cores(); sharing > 1) {
    set_thread_limit(std::clamp(Device().info().compute_units / sharing, 1, thread_limit()));
  }
  std::string line;
  for (const std::string& argument : arguments) line += argument + '\0';
  if (std::ranges::count(launched->all_gather(line), line) == launched->size())
    return {*launched, std::move(arguments)};
  for (std::string& argument : arguments) argument = path_for_rank(argument, *launched).string();
  return {{}, std::move(arguments)};
}

std::filesystem::path path_to_write(const std::filesystem::path& path, const Cluster& ranks) {
  return ranks.is_first() || is_path_per_rank(path) ? path_for_rank(path, ranks) : std::filesystem::path();
}

void require_one_rank(const Cluster& ranks, const std::string& what) {
  if (ranks.size() > 1) throw OptionError(what + " is for one process, not for several ranks");
}

}  // namespace tandem::cli
