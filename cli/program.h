#pragma once

namespace tandem::cli {

// Runs the command line, for main() and for the Python package's command. It takes over the process's signals.
// Returns the exit status.
int run_program(int argc, const char* const* argv);

}  // namespace tandem::cli
