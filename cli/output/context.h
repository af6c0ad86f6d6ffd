#pragma once

#include <chrono>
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

// What a running command is given: the processes that share its work, its console, and the profile and the page that
// it leaves besides its result.
class Context {
 public:
  Context(ReportOptions options, const Cluster& cluster)
      : ranks(cluster), console(options, cluster), options_(std::move(options)) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  // Checks the command's `outputs` together with the page and the profile, and starts the profiler if it is needed.
  void start(const std::string& title, Paths outputs, const Paths& inputs);
  // start() for a command whose result is a table, which goes to `output`.
  void start_table(const std::string& title, const std::filesystem::path& output, const Paths& inputs,
                   Paths other_outputs = {});
  // Since the command began.
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - began_).count(); }
  // Null unless --report was given.
  Page* page() { return page_ ? &*page_ : nullptr; }
  // Writes the profile, and the page, which ends with the summary, the command and the profile.
  void finish(const Report& report);
  // finish() after printing the summary, out of the table's way.
  void finish_table(const Report& report);
  // Puts the verdict of a comparison on the page, and notes it for the exit status.
  void record_verdict(const Report& report);
  bool has_disagreed() const { return has_disagreed_; }

  const Cluster ranks;
  Console console;

 private:
  ReportOptions options_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  bool is_profiling_ = false, has_disagreed_ = false;
  std::optional<Page> page_;
};

}  // namespace tandem::cli
