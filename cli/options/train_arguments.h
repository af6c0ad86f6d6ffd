#pragma once

#include "options/parser.h"
#include "tandem/model/train.h"

namespace tandem::cli {

// The options of `train` that describe a network and its solver.
struct NetworkOptions {
  std::filesystem::path net_file, start;
  std::optional<double> l2;

  void declare(Parser& parser, TrainOptions& options);
  // Puts those into the options.
  void complete(TrainOptions& options) const;
};

}  // namespace tandem::cli
