#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "options/parser.h"
#include "output/report.h"

namespace tandem::cli {

// What is printed, and where. Of several ranks, the first prints.
struct Console {
  bool json = false;
  bool quiet = false;

  void declare(Parser& parser);

  // `is_own` is for what only this rank has to say.
  void note(const std::string& sentence, bool is_own = false) const;
  // For a command whose result is its report. It goes to standard error if an output is /dev/stdout.
  void print(const Report& report) const;
  // For one whose result is a table, which may be on standard output.
  void print_beside_table(const Report& report) const;

  // Before the work: throws unless that table can be written to `output`.
  void check_table_output(const std::filesystem::path& output, const std::vector<std::filesystem::path>& inputs) const;
  // A bar would be mixed up with a table on the same terminal.
  bool wants_bar(const std::filesystem::path& output = {}) const;
};

// Throws unless each output can be written, and is none of the inputs and no other output. Empty paths do not count.
void check_outputs(const std::vector<std::filesystem::path>& outputs, const std::vector<std::filesystem::path>& inputs);

}  // namespace tandem::cli
