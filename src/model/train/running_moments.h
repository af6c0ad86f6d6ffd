#pragma once

#include <vector>

#include "model/train/dataset.h"

namespace tandem {

// The weighted mean and deviation of each input, over rows that may have gaps and may come in batches.
class SeenRows {
 public:
  // `weights` is empty, or has a positive one for each of this rank's rows.
  // `earlier` is empty, or the as_matrix() of the batches before these rows.
  SeenRows(const Table& rows, const Encoding& encoding, const std::vector<double>& weights, const Cluster& cluster,
           const Matrix& earlier = {});

  Matrix as_matrix() const;

  // Over the rows that have a value, or 0 if none has.
  std::vector<double> means() const;
  // They have the means and deviations that all the rows would have with their gaps filled, and so the same scaling.
  Table as_two_rows() const;

 private:
  struct Input {
    double weight = 0, mean = 0, squares = 0;  // Of the values that are present.
    double all_weight = 0;

    void add(const Input& other);
    double clipped(double value) const;
  };

  std::vector<Input> inputs_;
};

// For a partial fit, refits the scaling and the fills to all of the batches so far, and returns what the next one needs
// for that. A model that began with a whole training keeps its own.
TrainingMemory follow_batches(const Dataset& batch, const TrainOptions& options, Preprocessor& preprocessor);

}  // namespace tandem
