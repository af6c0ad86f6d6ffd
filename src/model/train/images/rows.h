#pragma once

// The images of the default training: those that it trains on, and those that it holds out.

#include "model/train/pack/folds.h"
#include "nn/normalized/normalized_network.h"
#include "nn/staged/held_rows.h"

namespace tandem {

// A dataset's rows from all the ranks, on the first.
struct GatheredImages {
  // It is collective.
  GatheredImages(const TrainingProblem& problem, const Dataset& data);

  Table images;
  Matrix targets, raw_targets;  // As in FoldedRows.
  std::vector<double> weights;
};

class ImageRows {
 public:
  ImageRows(const TrainingProblem& problem, GatheredImages training, std::optional<GatheredImages> validation,
            const Device& device);

  const RowLoss& loss() const { return loss_; }
  const std::vector<Index>& kept() const { return kept_; }  // The rows to train on.
  Index held_rows() const { return std::ssize(held_); }
  // Of the training images and their targets, as a number from 0 to 1.
  double checksum() const;

  // For the batch from `first` on in a list of training rows, which is on the device.
  BatchLoader batch(const Matrix& list, Index first, const Augmentation& augmentation) const;
  BatchLoader held() const;

  // The targets of the held-out rows and of a sample of the others, as one fold. There are no inputs yet.
  FoldedRows folded(const Preprocessor& preprocessor) const;
  // The images of folded(), as they were given: the held-out ones, and the sample.
  std::pair<Table, Table> folded_images() const;

 private:
  const GatheredImages& source_of_held() const { return validation_ ? *validation_ : training_; }
  void take_validation(const TrainingProblem& problem, const GatheredImages& given, const Device& device);
  void hold_out(const TrainingProblem& problem);

  GatheredImages training_;
  std::optional<GatheredImages> validation_;
  RowLoss loss_;
  HeldRows images_, targets_;
  std::optional<HeldRows> validation_images_;
  std::vector<Index> kept_, held_, sample_;
  Matrix held_list_;
};

}  // namespace tandem
