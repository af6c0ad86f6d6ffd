#include "console.h"

#include <unistd.h>

#include <cstdio>
#include <set>

#include "ranks.h"
#include "tandem/core/error.h"
#include "tandem/io/result.h"
#include "tandem/io/share.h"

namespace tandem::cli {

void Console::declare(Parser& parser) {
  parser.section("Printing");
  parser.flag("--json", "Print the summary as one JSON object", json);
  parser.flag("--quiet", "Print no progress or notes", quiet);
}

void Console::note(const std::string& sentence, bool is_own) const {
  if (!quiet && (is_own || ranks().is_first())) std::fputs(("tandem: " + sentence + '\n').c_str(), stderr);
}

void Console::print(const Report& report) const {
  if (ranks().is_first()) std::fputs((json ? report.json() : report.text()).c_str(), stdout);
}

void Console::print_beside_table(const Report& report) const {
  if (json) {
    print(report);
  } else if (!quiet && ranks().is_first()) {
    std::fputs(report.text().c_str(), stderr);
  }
}

void Console::check_table_output(const std::filesystem::path& output,
                                 const std::vector<std::filesystem::path>& inputs) const {
  if (json && output == "-") throw OptionError("--json takes standard output, so the result needs -o FILE");
  if (output.empty()) throw OptionError("the output's name is empty");
  result_format(output);
  check_outputs({output}, inputs);
}

bool Console::wants_bar(const std::filesystem::path& output) const {
  return !quiet && ranks().is_first() && (output != "-" || isatty(STDOUT_FILENO) == 0);
}

void check_outputs(const std::vector<std::filesystem::path>& outputs,
                   const std::vector<std::filesystem::path>& inputs) {
  std::set<std::filesystem::path> seen;
  std::vector<std::filesystem::path> own_inputs = inputs;
  for (std::filesystem::path& input : own_inputs) input = path_for_rank(input, ranks());
  for (const std::filesystem::path& output : outputs) {
    const std::filesystem::path path = own_copy(output);
    if (path.empty() || path == "-") continue;
    check_output(path, own_inputs);
    if (!seen.insert(weakly_canonical(absolute(path))).second) {
      throw OptionError("two outputs are both " + path.string() + ", but they need different names");
    }
  }
}

}  // namespace tandem::cli
