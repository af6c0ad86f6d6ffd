#pragma once

#include "model/train/training_problem.h"

namespace tandem {

// What the parts of a split objective are asked for.
struct Question {
  enum class Kind : std::uint8_t { loss, gradient, curvature, product, gram, factor, none };

  Kind kind = Kind::none;
  bool validates = false;
  Index vector_size = 0;  // Of the weights or the direction.
  Index sample_rows = 0;  // 0 for all.
  CurvatureForm form = CurvatureForm::automatic;
  Index first = 0, count = 0;  // Of the factor's rows.
};

// This rank's training rows, or its validation rows, split among its devices.
class SplitRows {
 public:
  SplitRows(const TrainingProblem& lesson, const Dataset& cases, bool validates, const Network& network,
            const TrainOptions& options);

  // Of each rank's rows.
  const std::vector<Index>& starts() const { return starts_; }
  // This rank's part of the answer, as one row on the CPU. `sample` has its own rows, by their numbers among all.
  //
  // A gradient is followed by the loss. A Gram matrix is its lower triangle, row after row. For a curvature it is the
  // count of parts that store theirs.
  Matrix answer(const Question& question, const Matrix& vector, std::span<const Index> sample);

 private:
  struct Part {
    std::unique_ptr<NetworkObjective> objective;
    Index first_row;
    double mean_weight;  // Relative to that of all rows.
    Matrix vector, sample = {};
    double curvature_share = 0;
  };

  // Pieces of an answer that may still be in a device's queue.
  struct Pending {
    std::vector<Matrix> pieces;
    double factor = 1;
    Index place = 0;
  };

  Index answer_size(const Question& question) const;
  Pending ask(Part& part, const Question& question, std::span<const Index> sample) const;
  Pending ask_for_factor(const Part& part, const Question& question, double share) const;

  std::vector<Index> starts_;
  Index outputs_;
  bool is_count_;  // The loss is a count of errors, not a mean.
  std::vector<Part> parts_;
};

}  // namespace tandem
