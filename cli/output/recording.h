#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "options/parser.h"
#include "output/report.h"
#include "tandem/report/internal/page.h"

namespace tandem::cli {

// For a title.
inline std::string short_name(const std::filesystem::path& input) {
  return input == "-" ? "standard input" : input.filename().string();
}

// What a command leaves besides its result: a profile, and a page about the run.
class Recording {
 public:
  Recording() = default;
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  void declare(Parser& parser);

  // Before the work, with the command's other files.
  void start(const std::string& title, std::vector<std::filesystem::path> outputs,
             const std::vector<std::filesystem::path>& inputs);
  // Null unless one was asked for.
  Page* page() { return page_ ? &*page_ : nullptr; }
  // Ends the page with the summary, the command and the profile.
  void finish(const Report& report);

 private:
  bool prints_profile_ = false;
  ProfileOptions options_;
  std::filesystem::path json_path_, trace_path_, page_path_;
  std::string command_line_;
  bool is_running_ = false;
  std::optional<Page> page_;
};

}  // namespace tandem::cli
