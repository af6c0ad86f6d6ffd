#pragma once

#include <filesystem>

#include "tandem/model/train.h"

namespace tandem::cli {

// Writes the file for --log: a line for the start, and one after each iteration with the solver's own figures.
void write_training_log(const std::filesystem::path& path, const Training& training);

}  // namespace tandem::cli
