#pragma once

#include <cmath>

#include "model/train/surrogate/geodesic.h"

namespace tandem {

// A tanh network for one target, which is trained at one width after another within the budget's work.
class GrowingNetwork {
 public:
  GrowingNetwork(const Split& split, Waves waves, const FitContext& context);

  // These are for the weights that did best on the held rows.
  const Fit& best() const { return best_; }
  double error() const { return error_; }

  const TanhWeights& weights() const { return weights_; }  // The latest.
  const Waves& waves() const { return waves_; }
  double share_of_work() const { return work_ / most_work_; }

  // Widens the network and trains it while that pays. Returns false if it cannot grow.
  bool grow();
  // The best network, after it has gone on with the held rows too. Those are the first of `all`. Its held outputs are
  // those of its linear model.
  Fit polished(const Samples& all) const;

 private:
  static constexpr int round = 15;  // The iterations between two looks at the held rows.

  // Returns whether all the iterations ran.
  bool iterate(GeodesicSolver& solver, int iterations) const;
  void score();

  const Split& split_;
  const FitContext& context_;
  Waves waves_;
  Index observations_;
  double most_work_, work_ = 0;
  TanhWeights weights_, kept_;
  Fit best_;
  double error_ = HUGE_VAL;
};

}  // namespace tandem
