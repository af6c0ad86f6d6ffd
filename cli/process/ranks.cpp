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

constexpr std::string_view placeholder = "{rank}";

Cluster joined;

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

const Cluster& ranks() { return joined; }

Launch::Launch(std::vector<std::string> arguments) : arguments_(std::move(arguments)) {
  const std::optional<Cluster> launched = launched_for(arguments_);
  if (!launched) return;
  if (const int sharing = launched->ranks_on_own_cores(); sharing > 1) {
    set_thread_limit(std::clamp(Device().info().compute_units / sharing, 1, thread_limit()));
  }
  std::string line;
  for (const std::string& argument : arguments_) line += argument + '\0';
  if (std::ranges::count(launched->gather(line), line) == launched->size()) joined = *launched;
  if (joined.size() > 1 || launched->size() == 1) return;
  for (std::string& argument : arguments_) {
    for (std::size_t at = 0; (at = argument.find(placeholder)) != std::string::npos;) {
      argument.replace(at, placeholder.size(), std::to_string(launched->rank()));
    }
  }
}

Launch::~Launch() { joined = {}; }

bool Launch::speaks() { return joined.is_first() || joined.is_abandoned(); }

void on_first_alone(const std::function<void()>& work) {
  if (!joined.is_first()) return;
  const std::shared_ptr<void> rejoin(nullptr, [all = std::exchange(joined, {})](void*) { joined = all; });
  work();
}

std::filesystem::path own_copy(const std::filesystem::path& path) {
  return joined.is_first() || is_path_per_rank(path) ? path_for_rank(path, joined) : std::filesystem::path();
}

void require_one_rank(bool is_asked, const std::string& what) {
  if (is_asked && joined.size() > 1) throw OptionError(what + " is for one process, not for several ranks");
}

}  // namespace tandem::cli
