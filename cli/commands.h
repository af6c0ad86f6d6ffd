#pragma once

#include <memory>

#include "options/parser.h"
#include "options/shared_options.h"
#include "output/context.h"

namespace tandem::cli {

// One of the program's commands. Each has a file in commands/, and a line in program.cpp.
class Command {
 public:
  virtual ~Command() = default;

  // Binds the command's arguments and options to its members, which parsing then fills in.
  virtual void declare(Parser& parser) = 0;
  virtual void run(Context& context) = 0;

  ReportOptions reports;           // The program makes the context from these.
  ComputeOptions compute;          // The program sets the cluster to the context's ranks.
  bool runs_on_all_ranks = false;  // Set by declare(). If not, the first rank runs the command alone.
};

std::unique_ptr<Command> devices_command();
std::unique_ptr<Command> inspect_command();
std::unique_ptr<Command> neighbors_command();
std::unique_ptr<Command> match_command();
std::unique_ptr<Command> pairs_command();
std::unique_ptr<Command> cluster_command();
std::unique_ptr<Command> outliers_command();
std::unique_ptr<Command> train_command();
std::unique_ptr<Command> predict_command();
std::unique_ptr<Command> evaluate_command();
std::unique_ptr<Command> export_command();
std::unique_ptr<Command> compare_command();
std::unique_ptr<Command> bench_command();
std::unique_ptr<Command> mpi_plugin_command();

}  // namespace tandem::cli
