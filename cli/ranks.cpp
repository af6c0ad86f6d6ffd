#include "ranks.h"

#include <algorithm>
#include <utility>

#include "tandem/core/error.h"
#include "tandem/core/threads.h"
#include "tandem/io/share.h"

namespace tandem::cli {
namespace {

Cluster joined;

}  // namespace

const Cluster& ranks() { return joined; }

Launch::Launch() {
  const std::optional<Cluster> launched = Cluster::launched();
  was_launched_ = launched.has_value();
  joined = launched.value_or(Cluster());
  if (const int sharing = joined.ranks_on_own_cores(); sharing > 1)
    set_thread_limit(std::max(1, thread_limit() / sharing));
}

Launch::~Launch() { joined = {}; }

std::vector<std::string> Launch::agree_on(std::vector<std::string> arguments) const {
  std::string line;
  for (std::string& argument : arguments) {
    for (std::size_t at = 0;
         was_launched_ && joined.size() == 1 && (at = argument.find("{rank}")) != std::string::npos;) {
      argument.replace(at, 6, "0");
    }
    line += argument + '\0';
  }
  if (std::ranges::count(joined.gather(line), line) == joined.size()) return arguments;
  throw OptionError(
      "the ranks were given different arguments; write {rank} for each one's number, or set TANDEM_MPI=off for each to "
      "work alone");
}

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
