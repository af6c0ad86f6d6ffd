#include "output/context.h"

#include <cstdio>
#include <utility>

#include "process/ranks.h"
#include "tandem/report/internal/save_text.h"
#include "tandem/report/profile_formats.h"

namespace tandem::cli {

Context::~Context() {
  try {
    if (is_profiling_) finish_profile();
  } catch (const Error&) {  // The failure that ended the command is the one to report.
    return;
  }
}

void Context::start(const std::string& title, Paths outputs, const Paths& inputs) {
  outputs.insert(outputs.end(), {options_.page_path, options_.profile_path, options_.trace_path});
  console.check_outputs(outputs, inputs);
  if (!options_.page_path.empty()) require_one_rank(ranks, "--report");
  options_.profile_path = path_to_write(options_.profile_path, ranks);
  options_.trace_path = path_to_write(options_.trace_path, ranks);
  options_.prints_profile = options_.prints_profile && ranks.is_first();
  if (!options_.page_path.empty()) page_.emplace(title);
  if (!options_.prints_profile && !page_ && options_.profile_path.empty() && options_.trace_path.empty()) {
    if (options_.profile.expands_graphs && ranks.is_first())
      throw OptionError("--expand-graphs needs --profile, or another way to see one");
    return;
  }
  start_profile(options_.profile);
  is_profiling_ = true;
}

void Context::start_table(const std::string& title, const std::filesystem::path& output, const Paths& inputs,
                          Paths other_outputs) {
  console.check_table_output(output, inputs);
  other_outputs.insert(other_outputs.begin(), output);
  start(title, std::move(other_outputs), inputs);
}

void Context::finish(const Report& report) {
  if (!std::exchange(is_profiling_, false)) return;
  const Profile profile = finish_profile();
  std::fflush(stdout);
  if (options_.prints_profile) std::fputs(('\n' + to_text(profile)).c_str(), stderr);
  if (!options_.profile_path.empty()) save_text(options_.profile_path, to_json(profile));
  if (!options_.trace_path.empty()) save_text(options_.trace_path, to_trace(profile));
  if (!page_) return;
  page_->add_heading("Summary");
  report.add_to(*page_);
  page_->add_heading("To repeat it");
  page_->add_code(options_.command_line);
  page_->add_heading("Profile");
  page_->add_profile(profile);
  save_text(options_.page_path, page_->html());
}

void Context::finish_table(const Report& report) {
  console.print_beside_table(report);
  finish(report);
}

void Context::record_verdict(const Report& report) {
  has_disagreed_ = !report.is_good();
  if (page_) page_->add_verdict(report.is_good(), report.verdict());
}

}  // namespace tandem::cli
