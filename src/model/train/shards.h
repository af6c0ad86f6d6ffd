#pragma once

#include "model/train/problem.h"

namespace tandem {

// A call of an objective, as every shard receives it.
struct Request {
  enum class Kind : std::uint8_t { loss, gradient, curvature, product, gram, factor, stop };

  Kind kind = Kind::stop;
  bool is_for_validation = false;
  Index vector_size = 0;  // Of the weights or the direction.
  Index sample_rows = 0;  // 0 stands for all the rows.
  CurvatureForm form = CurvatureForm::automatic;
  Index first = 0, count = 0;  // Of the factor's rows.
};

// This rank's rows of a dataset, in one shard for each of its devices.
class Shards {
 public:
  Shards(const TrainingProblem& problem, const DatasetLoss& term);

  // This rank's term of the result, without the penalty, as one row on the CPU. `sample` has this rank's rows of the
  // request's sample, by their numbers among all ranks' rows.
  //
  // A gradient is followed by the loss. A Gram matrix is its lower triangle, row after row. The result of setting the
  // curvature is the count of shards that store it.
  Matrix sum(const Request& request, const Matrix& vector, std::span<const Index> sample);

 private:
  struct Shard {
    std::unique_ptr<NetworkObjective> objective;
    Index first_row;
    double mean_weight;  // Relative to the mean weight of all the rows.
    Matrix vector, sample = {};
    double curvature_share = 0;
  };

  // Pieces of a result that may still be in a device's queue.
  struct Pending {
    std::vector<Matrix> pieces;
    double factor = 1;
    Index place = 0;
  };

  Pending enqueue(Shard& shard, const Request& request, std::span<const Index> sample) const;
  Pending enqueue_factor(const Shard& shard, const Request& request, double share) const;

  Index total_rows_;
  Index outputs_;
  bool is_count_;  // The loss is a count of errors, not a mean.
  std::vector<Shard> shards_;
};

}  // namespace tandem
