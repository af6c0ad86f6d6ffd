#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "options/shared_options.h"
#include "tandem/model/train.h"
#include "tandem/spatial/units.h"

namespace tandem::cli {

// A further table with known answers.
struct ExampleFiles {
  std::string option;  // "--validation" or "--test", for messages.
  std::filesystem::path data;
  std::filesystem::path labels;  // Empty if the answers are in the table.
};

// The training that `train` and `compare train` are asked for. Each adds its own options on devices and reports.
struct TrainArguments {
  std::filesystem::path path, labels, output, log, net_file, start;
  ExampleFiles validation{"--validation"};
  ExampleFiles test{"--test"};
  std::string weights_column;
  std::filesystem::path gradients;
  std::optional<double> l2;
  std::optional<Index> folds;
  bool flips = false, forbids_flips = false, forbids_tf32 = false;
  std::optional<Distance> radius;
  DataOptions data;
  TrainOptions options;  // read_examples() completes these from the other members.

  void declare(Parser& parser);
  // Throws OptionError for arguments that do not go together, and puts the radius and the flags into `options`.
  void check_usage();
  std::vector<std::filesystem::path> inputs() const;

  // The options without those that apply only to cross-validation.
  TrainOptions options_for_model() const;
};

// Throws the OptionError for a command that names its targets in two ways, or in none.
[[noreturn]] void fail_for_targets();

}  // namespace tandem::cli
