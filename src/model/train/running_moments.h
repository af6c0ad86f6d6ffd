#pragma once

#include "model/train/dataset.h"
#include "model/train/plan.h"

namespace tandem {

// The weighted mean and deviation of each input, over rows that may have missing values and may come in batches.
class RunningMoments {
 public:
  // `weights` is empty, or has a positive weight for each row. `earlier` is empty, or the previous batch's as_matrix().
  RunningMoments(const Table& rows, const Encoding& encoding, CategoryForm form, const std::vector<double>& weights,
                 const Cluster& cluster, const Matrix& earlier = {});

  Matrix as_matrix() const;
  // Each is over the rows that have a value, and 0 if none has.
  std::vector<double> means() const;
  // Two rows with the means and deviations, and so the scaling, that all the rows would have once they were filled.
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

// For a partial fit: refits the scaling and the fills to all the batches so far, and returns the moments for the next
// batch. A model that began with a whole training keeps its scaling and fills.
TrainingMemory update_running_moments(const Dataset& batch, const DataPlan& plan, Preprocessor& preprocessor);

}  // namespace tandem
