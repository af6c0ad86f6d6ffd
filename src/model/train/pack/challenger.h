#pragma once

// A surrogate, as a rival to the pack. Its scalings are its own, so it cannot join a blend: it wins whole, or not at all.

#include "model/error_bars/fit_error_bars.h"
#include "model/model.h"
#include "model/train/pack/held_out_loss.h"
#include "model/train/surrogate/rows.h"
#include "model/train/surrogate/surrogate.h"

namespace tandem {

struct Challenge {
  std::string name;
  ModelState model;     // On the CPU, without a verdict or error bars.
  HeldOutputs outputs;  // In the pack's units, for the first of the scored rows.
  double training_loss = 0;
  bool uses_gradients = false, refuses_gradients = false;  // It may do both, for different targets.
  double stray_target = NAN;  // The first target of a row whose gradients were left out as a mistake.
  bool is_limited_by_grid = false;
  HeldPredictions held = {};  // On the first rank.
};

// The first rank does the work, but all the methods are collective.
class Challenger {
 public:
  // Only the constructing thread calls `should_continue`.
  Challenger(const TrainingProblem& problem, const FoldedRows& rows, const HeldOutLoss& loss,
             ShouldContinue should_continue);

  // These fit the surrogate, at most once: if a first look shows precise data, or if it may beat these outputs.
  void enter_if_promising();
  void enter_against(const HeldOutputs& rival);

  const Challenge* challenge() const { return challenge_ ? &*challenge_ : nullptr; }
  // The geometric mean, over the targets, of its squared error over the rival's. It is infinite without a challenge.
  double loss_ratio(const HeldOutputs& rival) const;
  bool beats(const HeldOutputs& rival) const;
  // Warns of any gradients that `model`, which is the winner, did not use.
  void warn_of_gradients(const Model& model) const;

 private:
  void enter_if(const std::function<bool(SurrogateSearch&)>& is_worth_it);
  Challenge challenge_of(const Surrogate& surrogate, const SurrogateRows& own) const;
  // Each target's weighted squared error on the first `rows` of the scored rows.
  std::vector<double> squared_errors(const HeldOutputs& outputs, Index rows) const;

  const TrainingProblem& problem_;
  const FoldedRows& rows_;
  const HeldOutLoss& loss_;
  ShouldContinue should_continue_;
  SharedShouldContinue shared_;
  bool is_over_ = false;  // The surrogate has been fitted, or cannot be.
  std::optional<SurrogateRows> own_rows_;
  std::optional<SurrogateSearch> search_;
  std::optional<Challenge> challenge_;
};

}  // namespace tandem
