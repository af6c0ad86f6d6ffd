#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "options/shared_options.h"
#include "output/console.h"
#include "output/report.h"
#include "tandem/report/internal/html.h"

namespace tandem::cli {

// An input's name as a page's title has it.
inline std::string short_name(const std::filesystem::path& input) {
  return input == "-" ? "standard input" : input.filename().string();
}

// What a command leaves besides its result: a profile, and a page about the run.
class Recording {
 public:
  Recording(ReportOptions options, const Cluster& ranks, Console& console)
      : options_(std::move(options)), ranks_(ranks), console_(console) {}
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

  // Checks the command's `outputs` together with the recording's own files, and starts the profiler if it is needed.
  void start(const std::string& title, Paths outputs, const Paths& inputs);
  // Null unless --report was given.
  Page* page() { return page_ ? &*page_ : nullptr; }
  // Writes the profile, and the page, which ends with the summary, the command and the profile.
  void finish(const Report& report);

 private:
  ReportOptions options_;
  const Cluster& ranks_;
  Console& console_;
  bool is_running_ = false;
  std::optional<Page> page_;
};

}  // namespace tandem::cli
