#pragma once

#include "model/train/pack/folds.h"
#include "model/train/pack/softmax_loss.h"

namespace tandem {

// A model's outputs for the scored rows, as [row][output]. Each row's come from a network that did not train on it.
using HeldOutputs = std::vector<double>;

// The training's loss on some rows that were held out.
class HeldOutLoss {
 public:
  HeldOutLoss(const RowLoss& loss, const HostRows& rows);

  Index rows() const { return targets_.rows(); }
  Index outputs() const { return targets_.cols(); }
  const Matrix& targets() const { return targets_; }
  double weight(Index row) const { return weights_[row]; }  // Their mean is 1.

  bool is_log_loss() const { return loss_.kind == Loss::cross_entropy || loss_.kind == Loss::binary_cross_entropy; }
  // Another loss on the same rows.
  HeldOutLoss as(Loss kind) const { return {{kind}, {{}, targets_, weights_}}; }

  // Each row's loss, times its weight.
  std::vector<double> of_rows(const HeldOutputs& outputs) const;
  // The mean loss of as many of the first rows as there are outputs for. It is infinite if the outputs are not finite.
  double operator()(const HeldOutputs& outputs) const;

  // How much less the loss of `outputs` is than that of `others`, in standard errors of the rows' differences.
  double significance(const HeldOutputs& outputs, const HeldOutputs& others) const;

  struct Calibration {
    double factor, loss;
  };
  // The factor on a classifier's logits that makes its probabilities best, with the loss that is left (temperature
  // scaling; Guo and others 2017). Outputs of any other kind get the factor 1. A good guess saves passes over the rows.
  Calibration calibrate(const HeldOutputs& outputs, double guess = 1) const;

 private:
  std::vector<LossCurve> unweighted_curves(const HeldOutputs& all, double factor) const;

  RowLoss loss_;
  Matrix targets_;
  std::span<const double> wanted_;
  std::vector<double> weights_;
};

}  // namespace tandem
