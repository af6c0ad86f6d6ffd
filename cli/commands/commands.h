#pragma once

#include <memory>

#include "options/parser.h"

namespace tandem::cli {

std::unique_ptr<Command> devices_command();
std::unique_ptr<Command> inspect_command();
std::unique_ptr<Command> neighbors_command();
std::unique_ptr<Command> outliers_command();
std::unique_ptr<Command> train_command();
std::unique_ptr<Command> predict_command();
std::unique_ptr<Command> evaluate_command();
std::unique_ptr<Command> export_command();
std::unique_ptr<Command> compare_command();
std::unique_ptr<Command> bench_command();
std::unique_ptr<Command> mpi_plugin_command();

}  // namespace tandem::cli
