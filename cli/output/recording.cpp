#include "output/recording.h"

#include <cstdio>

#include "output/console.h"
#include "process/ranks.h"
#include "tandem/report/internal/save_text.h"
#include "tandem/report/profile_formats.h"

namespace tandem::cli {

Recording::~Recording() {
  try {
    if (is_running_) finish_profile();
  } catch (const Error&) {  // The failure that ended the command is the one to report.
    return;
  }
}

void Recording::declare(Parser& parser) {
  const auto file = [](const std::string& text) {
    if (text.empty() || text == "-") throw OptionError("needs the name of a file");
    return text;
  };
  command_line_ = parser.command_line();
  parser.section("Reports and profiles");
  parser.option("--report", "FILE.html", "Write a page about the run, with charts and its profile", page_path_, file);
  parser.flag("--profile", "Print where the time and the memory went", prints_profile_);
  parser.option("--profile-json", "FILE", "Write that as JSON", json_path_, file);
  parser.option("--trace", "FILE", "Write it as a trace for Perfetto", trace_path_, file);
  parser.flag("--expand-graphs", "Profile each kernel of a CUDA graph, which is slower", options_.expands_graphs);
}

void Recording::start(const std::string& title, std::vector<std::filesystem::path> outputs,
                      const std::vector<std::filesystem::path>& inputs) {
  outputs.insert(outputs.end(), {page_path_, json_path_, trace_path_});
  check_outputs(outputs, inputs);
  require_one_rank(!page_path_.empty(), "--report");
  json_path_ = own_copy(json_path_);
  trace_path_ = own_copy(trace_path_);
  prints_profile_ = prints_profile_ && ranks().is_first();
  if (!page_path_.empty()) page_.emplace(title);
  if (!prints_profile_ && !page_ && json_path_.empty() && trace_path_.empty()) {
    if (options_.expands_graphs && ranks().is_first())
      throw OptionError("--expand-graphs needs --profile, or another way to see one");
    return;
  }
  start_profile(options_);
  is_running_ = true;
}

void Recording::finish(const Report& report) {
  if (!std::exchange(is_running_, false)) return;
  const Profile profile = finish_profile();
  std::fflush(stdout);
  if (prints_profile_) std::fputs(('\n' + to_text(profile)).c_str(), stderr);
  if (!json_path_.empty()) save_text(json_path_, to_json(profile));
  if (!trace_path_.empty()) save_text(trace_path_, to_trace(profile));
  if (!page_) return;
  page_->add_heading("Summary");
  report.add_to(*page_);
  page_->add_heading("To repeat it");
  page_->add_code(command_line_);
  page_->add_heading("Profile");
  page_->add_profile(profile);
  save_text(page_path_, page_->html());
}

}  // namespace tandem::cli
