#include "program.h"

#include <cerrno>
#include <cstdio>
#include <exception>
#include <mutex>
#include <new>
#include <set>
#include <system_error>

#include "commands/commands.h"
#include "process/ranks.h"
#include "process/signals.h"
#include "tandem/core/internal/printable.h"
#include "tandem/core/warning.h"

namespace tandem::cli {
namespace {

constexpr int bad_data_or_device = 1;
constexpr int bad_usage = 2;
constexpr int disagreement = 3;

int run(const std::vector<std::string>& arguments) {
  std::vector<NamedCommand> commands;
  commands.push_back({"devices", "List the devices, and what is missing to use more", devices_command()});
  commands.push_back({"inspect", "Show how a table is read, or what a model holds", inspect_command()});
  commands.push_back({"neighbors", "Find the exact nearest neighbours of each row", neighbors_command()});
  commands.push_back({"outliers", "Score how unusual each row is among its neighbours", outliers_command()});
  commands.push_back({"train", "Train a network, or keep rows as neighbours, and save the model", train_command()});
  commands.push_back({"predict", "Apply a model to new rows", predict_command()});
  commands.push_back({"evaluate", "Score a model on rows with known answers", evaluate_command()});
  commands.push_back({"export", "Write a network as C, as ONNX or for Encog", export_command()});
  commands.push_back(
      {"compare", "Run one job on two devices or precisions, and judge the difference", compare_command()});
  commands.push_back({"bench", "Time each device beside the CPU", bench_command()});
  commands.push_back({"mpi-plugin", "Print the source of the plug-in that mpirun and srun need", mpi_plugin_command()});

  Command* const command = parse_command_line(arguments, commands);
  if (command != nullptr) command->is_shared() ? command->run() : on_first_alone([&] { command->run(); });
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw FileError("cannot write standard output");
  return command != nullptr && command->has_disagreed() ? disagreement : interrupt_status();
}

// A closed standard error must not hide a file that could not be saved.
bool is_for_closed_pipe(const FileError& error) {
  const std::string_view message = error.what();
  return is_pipe_closed() && (message.starts_with("cannot write standard output") ||
                              message.ends_with(std::generic_category().message(EPIPE)));
}

int complain(const char* message, int status) {
  if (Launch::speaks()) std::fprintf(stderr, "tandem: %s\n", printable(message).c_str());
  return status;
}

// Every rank would say the same of the data or the solver, but each has its own machine.
void print_warning(const Warning& warning) {
  // A command may come to the same step several times, as for each fold.
  static std::mutex mutex;
  static std::set<std::string> printed;
  if (const std::scoped_lock lock(mutex); !printed.insert(warning.message).second) return;
  if (warning.kind == Warning::Kind::machine || ranks().is_first()) {
    std::fputs(("tandem: warning: " + warning.message + '\n').c_str(), stderr);
  }
}

}  // namespace

int run_program(int argc, const char* const* argv) {
  std::optional<Launch> launch;  // It outlasts the message, since a launcher ends all ranks once one has failed.
  try {
    launch.emplace(std::vector<std::string>(argv + std::min(argc, 1), argv + argc));
    handle_signals();
    set_warning_handler(print_warning);
    int status = 0;
    ranks().together([&] { status = run(launch->arguments()); });
    return status;
  } catch (const Interrupted&) {
    return complain("interrupted", interrupt_status());
  } catch (const OptionError& error) {
    return complain(error.what(), bad_usage);
  } catch (const FileError& error) {
    return is_for_closed_pipe(error) ? interrupt_status() : complain(error.what(), bad_data_or_device);
  } catch (const std::bad_alloc&) {
    return complain("out of memory", bad_data_or_device);
  } catch (const std::exception& error) {
    return complain(error.what(), bad_data_or_device);
  }
}

}  // namespace tandem::cli
