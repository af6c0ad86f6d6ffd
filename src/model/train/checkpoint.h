#pragma once

#include "io/formats/safetensors.h"
#include "tandem/model/train.h"

namespace tandem {

// Whether the options resume a checkpoint from before the entry `rules`, which docs/models.md describes. Such a run goes
// on with the rows, fills, penalty and patience that it began with. It is collective.
bool resumes_under_first_rules(const TrainOptions& options);

// The file that holds the latest state of each of a training's runs. docs/models.md has its layout.
class Checkpoint {
 public:
  // Reads the file to resume from, if any. Where the options leave the device to us, they get the one that it names.
  explicit Checkpoint(TrainOptions& options);

  // Makes the next run save its state, and resume if the file has one for it. `weights` are its start weights.
  void begin_run(const std::string& solver, Objective& objective, const Matrix& weights, Stopping& stopping);

 private:
  void require_same(const std::string& key, const std::string& value);
  void write();

  std::filesystem::path path_, resumed_path_;
  std::string settings_;
  TensorFile file_;
  SolverState resumed_;
  std::optional<Index> asked_stagnation_;
  Index runs_ = 0;
  bool has_warned_ = false;
};

}  // namespace tandem
