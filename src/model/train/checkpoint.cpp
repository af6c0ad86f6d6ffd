#include "model/train/checkpoint.h"

#include <cmath>
#include <utility>

#include "core/fail.h"
#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "tandem/core/internal/output_target.h"
#include "tandem/core/internal/warning.h"

namespace tandem {
namespace {

// Those that steer the solver. Whatever defines the problem shows in its first loss.
std::string settings_of(const TrainOptions& o) {
  const NewtonOptions& n = o.newton;
  const auto shown = [](const auto& value) { return value ? fmt::format("{}", *value) : "-"; };
  return fmt::format(
      "seed {} rate {} batch {} momentum {} decay {} anneal {} bayesian {} shift {} flip {} newton {} {} {} {} {} {} "
      "{} {} {} {}",
      o.seed, shown(o.learning_rate), shown(o.batch_size), shown(o.momentum), shown(o.decay), o.anneal, o.bayesian,
      o.shift, o.flip, shown(n.curvature_rows), n.damping, n.damping_drop, n.damping_boost, n.cg_tolerance,
      n.max_cg_steps, n.sufficient_decrease, to_string(n.form), shown(n.gradient_rows), n.gradient_growth);
}

}  // namespace

bool resumes_under_first_rules(const TrainOptions& options) {
  if (options.resume.empty()) return false;
  const Cluster& cluster = options.compute.cluster;
  return value_of_first(cluster, cluster.is_first() && !has_metadata(load_bytes(options.resume).view, "rules", "2"));
}

Checkpoint::Checkpoint(TrainOptions& options)
    : path_(options.checkpoint.empty() ? options.resume : options.checkpoint),
      resumed_path_(options.resume),
      settings_(settings_of(options)),
      asked_stagnation_(options.stagnation) {
  if (!path_.empty() && output_target(path_).is_stream()) {
    fail<OptionError>(
        "a checkpoint is replaced again and again, so {} cannot be a pipe, a device or an open descriptor; name a file",
        path_.string());
  }
  if (options.resume.empty()) file_.metadata["rules"] = "2";
  if (options.resume.empty() || !options.compute.cluster.is_first()) return;
  file_ = read_safetensors(load_bytes(options.resume));
  if (file_.metadata["kind"] != "checkpoint") fail<DataError>("{} is not a checkpoint", options.resume.string());
  if (options.compute.device == "auto" && options.compute.cluster.size() == 1)
    options.compute.device = file_.metadata["device"];
}

void Checkpoint::require_same(const std::string& key, const std::string& value) {
  const std::string& saved = file_.metadata.try_emplace(key, value).first->second;
  if (saved == value) return;
  const std::size_t same = std::ranges::mismatch(saved, value).in1 - saved.begin();
  const std::size_t from = same < 16 ? 0 : same - 16;
  fail<OptionError>("{} is of a training with other {}: {}, not {}", resumed_path_.string(), key,
                    in_quotes(saved.substr(from)), in_quotes(value.substr(from)));
}

void Checkpoint::begin_run(const std::string& solver, Objective& objective, const Matrix& weights, Stopping& stopping) {
  if (path_.empty()) return;
  file_.metadata["kind"] = "checkpoint";
  file_.metadata["device"] = to_string(weights.device());
  if (!file_.metadata.contains("rules")) stopping.stagnation = asked_stagnation_;
  require_same("settings", fmt::format("{} {} iterations {} patience {} stagnation {} target {} {}", solver,
                                       to_string(weights.dtype()), stopping.max_iterations, stopping.patience,
                                       stopping.stagnation.value_or(0), stopping.target_loss.value_or(0), settings_));

  const std::string prefix = fmt::format("run{}/", runs_++);
  resumed_.clear();
  for (const auto& [name, array] : file_.tensors) {
    if (name.starts_with(prefix)) resumed_[name.substr(prefix.size())] = array;
  }
  if (resumed_.contains("losses")) {
    const double saved = parse_number(file_.metadata[prefix + "first_loss"]).value_or(0);
    // Another processor may round differently.
    if (!(std::abs(value_of(objective, weights) - saved) <= 1e-6 * std::abs(saved))) {
      fail<DataError>("{} is of a training with other data, layers or penalty", resumed_path_.string());
    }
    stopping.resume = &resumed_;
  } else {
    file_.metadata[prefix + "first_loss"] = fmt::format("{}", value_of(objective, weights));
  }
  stopping.checkpoint = [this, prefix](const SolverState& state) {
    for (const auto& [name, array] : state) file_.tensors[prefix + name] = array;
    write();
  };
}

// The run is worth more than its checkpoint, and a full disk may have room the next time.
void Checkpoint::write() {
  try {
    write_safetensors(path_, file_);
  } catch (const FileError& error) {
    if (std::exchange(has_warned_, true)) return;
    warn({Warning::Kind::machine,
          fmt::format("{}; training goes on, but the checkpoint is not up to date", error.what())});
  }
}

}  // namespace tandem
