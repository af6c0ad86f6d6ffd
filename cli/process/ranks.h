#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tandem/cluster/cluster.h"

namespace tandem::cli {

// The ranks that run this command: just this process, unless a launcher started several.
const Cluster& ranks();

// Joins them for the length of its scope. Processes that were given different arguments, or have no plug-in, are
// separate tasks, and each works alone.
class Launch {
 public:
  explicit Launch(std::vector<std::string> arguments);
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch();

  // A launched process that works alone has its number in place of "{rank}".
  const std::vector<std::string>& arguments() const { return arguments_; }
  // Whether a failure is this rank's to report.
  static bool speaks();

 private:
  std::vector<std::string> arguments_;
};

// Runs `work` on the first rank, for which ranks() is meanwhile just itself.
void on_first_alone(const std::function<void()>& work);

// Where this rank writes a file that all could write alike: the first rank's is the one, unless the path is one per
// rank. It is empty for the others.
std::filesystem::path own_copy(const std::filesystem::path& path);

// Throws if `what` was asked of several ranks.
void require_one_rank(bool is_asked, const std::string& what);

}  // namespace tandem::cli
