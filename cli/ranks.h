#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "tandem/cluster/cluster.h"

namespace tandem::cli {

// The ranks that run this command: just this process, unless a launcher started several.
const Cluster& ranks();

// Joins them for the length of its scope.
class Launch {
 public:
  Launch();
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch();

  // Checks that every rank has the same. A launcher's only rank gets its number for "{rank}".
  std::vector<std::string> agree_on(std::vector<std::string> arguments) const;
  // Whether a failure is this rank's to report.
  static bool speaks();

 private:
  bool was_launched_ = false;
};

// Runs `work` on the first rank, for which ranks() is meanwhile just itself.
void on_first_alone(const std::function<void()>& work);

// Where this rank writes a file that all could write alike: the first rank's is the one, unless the path is one per
// rank. It is empty for the others.
std::filesystem::path own_copy(const std::filesystem::path& path);

// Throws if `what` was asked of several ranks.
void require_one_rank(bool is_asked, const std::string& what);

}  // namespace tandem::cli
