#pragma once

#include "parser.h"
#include "tandem/model/train.h"

namespace tandem::cli {

// The options of `train` that describe a network and its solver.
struct NetworkOptions {
  std::filesystem::path net_file, start;

  void declare(Parser& parser, TrainOptions& options);
  // Reads those two files into the options.
  void complete(TrainOptions& options) const;
};

}  // namespace tandem::cli
