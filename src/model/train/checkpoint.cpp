#include "model/train/checkpoint.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.h"
#include "io/bytes/text.h"
#include "tandem/core/internal/numbers.h"
#include "tandem/core/internal/warning.h"

namespace tandem {

TensorFile read_checkpoint(const std::filesystem::path& path) {
  TensorFile file = read_safetensors(load_bytes(path));
  if (file.metadata["kind"] != "checkpoint") fail<DataError>("{} is not a checkpoint", path.string());
  return file;
}

std::string run_prefix(Index run) { return fmt::format("run{}/", run); }

SolverState arrays_under(const std::map<std::string, Matrix>& arrays, const std::string& prefix) {
  SolverState state;
  for (auto at = arrays.lower_bound(prefix); at != arrays.end() && at->first.starts_with(prefix); ++at) {
    state[at->first.substr(prefix.size())] = at->second;
  }
  return state;
}

Checkpoint::Checkpoint(CheckpointPlan plan) : plan_(std::move(plan)) {
  file_ = plan_.resume.empty() ? TensorFile{{{"kind", "checkpoint"}, {"rules", std::to_string(newest_rules)}}}
                               : read_checkpoint(plan_.resume);
}

void Checkpoint::require_settings(const std::string& settings) {
  const std::string& saved = file_.metadata.try_emplace("settings", settings).first->second;
  if (saved == settings) return;
  const std::size_t same = std::ranges::mismatch(saved, settings).in1 - saved.begin();
  const std::size_t from = same < 16 ? 0 : saved.rfind(' ', same - 16) + 1;  // The start of a word.
  fail<OptionError>("{} is of a training with other settings: {}, not {}", plan_.resume.string(),
                    in_quotes(saved.substr(from)), in_quotes(settings.substr(from)));
}

void Checkpoint::attach(Index run, const std::string& solver, const std::function<double()>& loss_at_start,
                        const Matrix& like, Stopping& stopping) {
  if (plan_.path.empty()) return;
  file_.metadata["device"] = to_string(like.device());
  require_settings(fmt::format("{} {} iterations {} patience {} stagnation {} target {} {}", solver,
                               to_string(like.dtype()), stopping.max_iterations, stopping.patience,
                               stopping.stagnation.value_or(0), stopping.target_loss.value_or(0), plan_.fingerprint));

  const std::string prefix = run_prefix(run);
  const double first_loss = loss_at_start();
  resumed_ = arrays_under(file_.tensors, prefix);
  if (resumed_.contains("losses")) {
    const double saved = parse_number(file_.metadata[prefix + "first_loss"]).value_or(0);
    // Another processor may round differently.
    if (!(std::abs(first_loss - saved) <= 1e-6 * std::abs(saved))) {
      fail<DataError>("{} is of a training with other data, layers or penalty", plan_.resume.string());
    }
    stopping.resume = &resumed_;
  } else {
    file_.metadata[prefix + "first_loss"] = fmt::format("{}", first_loss);
  }
  stopping.checkpoint = [this, prefix](const SolverState& state) {
    for (const auto& [name, array] : state) file_.tensors[prefix + name] = array;
    write();
  };
}

// The run is worth more than its checkpoint, and a full disk may have room the next time.
void Checkpoint::write() {
  try {
    write_safetensors(plan_.path, file_);
  } catch (const FileError& error) {
    if (std::exchange(has_warned_, true)) return;
    warn({Warning::Kind::machine,
          fmt::format("{}; training goes on, but the checkpoint is not up to date", error.what())});
  }
}

}  // namespace tandem
