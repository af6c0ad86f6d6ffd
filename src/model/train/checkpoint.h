#pragma once

#include "io/formats/safetensors.h"
#include "tandem/optim/minimize.h"

namespace tandem {

// The version of the rules by which a training prepares its data.
constexpr int newest_rules = 8;

struct CheckpointPlan {
  std::filesystem::path path, resume;  // The files to write and to resume from. Either may be empty.
  std::string fingerprint;             // Of the solver's options, which a resumed run must repeat.
};

// Throws DataError for a file of another kind.
TensorFile read_checkpoint(const std::filesystem::path& path);

// The prefix of a run's arrays in a checkpoint or a TrainingMemory.
std::string run_prefix(Index run);
// The arrays whose names have the prefix, without it.
SolverState arrays_under(const std::map<std::string, Matrix>& arrays, const std::string& prefix);

// The file that holds the latest state of each of a training's runs. docs/models.md has its layout.
class Checkpoint {
 public:
  explicit Checkpoint(CheckpointPlan plan);

  // Sets `stopping` to save the run's state, and to resume if the file has one. `like` has the run's dtype and device.
  // The file knows the run's data by that loss, which is called only if there is a file.
  void attach(Index run, const std::string& solver, const std::function<double()>& loss_at_start, const Matrix& like,
              Stopping& stopping);

 private:
  void require_settings(const std::string& settings);
  void write();

  CheckpointPlan plan_;
  TensorFile file_;
  SolverState resumed_;
  bool has_warned_ = false;
};

}  // namespace tandem
