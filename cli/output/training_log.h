#pragma once

#include <filesystem>

#include "tandem/model/train.h"

namespace tandem::cli {

// A line for the start, and one for the state after each iteration with the solver's own figures for it.
void write_training_log(const std::filesystem::path& path, const Training& training);

}  // namespace tandem::cli
