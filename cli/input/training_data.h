#pragma once

#include "options/shared_options.h"
#include "options/train_arguments.h"
#include "tandem/model/train.h"

namespace tandem::cli {

// The arguments of a `train` command, but for those on running and printing, and the data that they name.
class TrainJob {
 public:
  void declare(Parser& parser);
  void check_usage() const;
  std::vector<std::filesystem::path> inputs() const;

  // These complete the options.
  Examples read(const Console& console);
  std::optional<Examples> read_test(const Examples& examples, const Console& console) const;
  // The options, without those that apply only to the other of the two.
  TrainOptions for_model() const;
  TrainOptions for_folds() const;

  std::filesystem::path path, output, log;
  std::optional<Index> folds;
  TrainOptions options;

 private:
  // A further table with known answers, and the file of its labels if they are apart.
  struct ExampleFiles {
    std::string option;
    std::filesystem::path data;
    std::filesystem::path labels;
  };

  void declare_rows(Parser& parser);
  void declare_stopping(Parser& parser);
  Examples examples_in(const Table& table);
  Table targets_of(const Table& table) const;
  // For these tables and the validation file.
  void check_text_options(std::vector<Table> tables) const;
  std::optional<Examples> read_like(const Examples& examples, const ExampleFiles& files, const Console& console) const;

  std::filesystem::path labels_;
  ExampleFiles validation_{"--validation"};
  ExampleFiles test_{"--test"};
  std::string weights_;
  NetworkOptions network_;
  DataOptions data_;
};

}  // namespace tandem::cli
