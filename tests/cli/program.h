#pragma once

#include <sys/wait.h>

#include <cstdlib>

#include "model/fixtures.h"
#include "tandem/core/internal/printable.h"

namespace tandem {

// Whether the text is one line, or one list of a table's problems.
inline bool is_one_message(std::string_view text) {
  return text.ends_with('\n') && printable_message(text.substr(0, text.size() - 1)) + '\n' == text;
}

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;

  // The number after a key of the JSON object on standard output.
  double number(const std::string& key) const {
    const std::size_t at = out.find('"' + key + "\":");
    return at == std::string::npos ? NAN : std::stod(out.substr(at + key.size() + 3));
  }
};

// Runs shell commands in the test's folder, with the program on the path.
class ProgramTest : public FileTest {
 protected:
  Outcome shell(const std::string& commands) const {
    const TemporaryFolder streams;
    std::ofstream(streams / "script") << "cd " << path("") << "\nPATH=" << program_folder() << ":$PATH\n"
                                      << "exec </dev/null >" << streams / "out" << " 2>" << streams / "err" << '\n'
                                      << commands << '\n';
    const int status = std::system(("bash -o pipefail '" + (streams / "script").string() + "'").c_str());
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file(streams / "out"), read_file(streams / "err")};
  }

  Outcome succeed(const std::string& commands) const {
    Outcome outcome = shell(commands);
    EXPECT_EQ(outcome.status, 0) << commands << '\n' << outcome.err;
    return outcome;
  }

  // Whether it ends with `status` and one line that contains `part`, leaving no output and no new file.
  testing::AssertionResult fails(const std::string& commands, int status, std::string_view part) const {
    const std::size_t files = files_in_folder().size();
    const Outcome outcome = shell(commands);
    if (outcome.status == status && outcome.out.empty() && outcome.err.starts_with("tandem: ") &&
        is_one_message(outcome.err) && outcome.err.find(part) != std::string::npos &&
        files_in_folder().size() == files) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "status " << outcome.status << ", " << files_in_folder().size() - files
                                       << " new files, and the output: " << outcome.out << outcome.err;
  }
};

}  // namespace tandem
