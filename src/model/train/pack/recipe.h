#pragma once

// What the default training on a table tries, and for how long. docs/training.md gives the rules and their reasons.

#include "model/train/auto_policy.h"
#include "model/train/surrogate/budget.h"

namespace tandem {

// The way in which one candidate's networks are trained.
struct Setting {
  double frequency;  // The deviation of its waves' first frequencies, or 0 if it has no waves.
  double rate, decay, dropout;
  std::optional<Activation> activation = {};  // Of the hidden layers, in place of the plan's.
};

// A stretch of training in which the rate rises and then falls to zero. Candidates are dropped between cycles.
struct Cycle {
  Index steps;
  Index rounds;  // After each, the candidates are scored on their held-out rows.
  Index most_candidates;
  // The share of its loss that a candidate must have shed in the cycle before. Without one, every candidate goes on.
  std::optional<double> least_gain;
  bool is_patient = false;  // Whether it runs even if no candidate has learned anything yet.
};

struct PackPlan {
  std::vector<Setting> settings;
  Index folds = 0;   // 1 if the validation rows were given, and 0 if no rows are held out.
  Index copies = 1;  // The networks of each candidate. Copy i holds out fold i % folds.
  Index most_scored_rows = 0;
  Index batch_rows = 0;
  std::vector<Cycle> cycles;
  bool keeps_linear = false;         // Whether the linear model is a candidate, besides being a yardstick.
  bool keeps_one_candidate = false;  // In place of a weighted mean of several.
  double most_lm_work =
      0;  // The multiply-adds that an iteration of Levenberg-Marquardt may take, or 0 if it is not tried.
  std::optional<SurrogateBudget> surrogate = {};  // If one may be tried.
  std::string name = {};                          // Tells the checkpoints of different plans apart.

  // From a model to go on from. If `start` is empty, the pack's weights are random.
  std::vector<Network> start = {};                            // Each candidate's copies, side by side.
  std::vector<double> start_shares = {};                      // Each candidate's.
  std::vector<std::pair<Network, double>> start_others = {};  // The networks beside those, with their shares.
  std::vector<Network> precise_start = {};                    // The networks from Levenberg-Marquardt.

  // The steps that all networks take in a cycle, if as many candidates go on as may.
  Index network_steps(const Cycle& cycle) const {
    return cycle.steps * copies * std::min(cycle.most_candidates, std::ssize(settings));
  }
  Index network_steps() const;
};

// Whether the default training can honour the options. The others describe the run of one plain network.
bool suits_pack(const TrainOptions& options);
// Whether the options leave the default training free to fit a surrogate, if the data are for a regression.
bool allows_surrogate(const TrainOptions& options);
// The text of the candidates' dense layers, or nothing if a pack cannot train the named net on these data.
std::optional<std::string> pack_layers(const TrainOptions& options, const DataProfile& data);
PackPlan plan_pack(const TrainOptions& options, const DataProfile& data, const std::string& text);
// Nothing if the options or the data rule a surrogate out. It then throws if the options have gradients.
std::optional<SurrogateBudget> plan_surrogate(const TrainOptions& options, const DataProfile& data,
                                              const PackPlan& pack);

// A network's row of ModelState::member_settings. Only the candidates of the pack have a setting.
std::vector<double> stored_setting(Index candidate, const std::optional<Setting>& setting);

}  // namespace tandem
