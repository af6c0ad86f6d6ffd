#include "model/train/distributed_objective.h"

#include "distributed/collectives.h"
#include "matrix/access.h"
#include "nn/fused/pass.h"
#include "optim/vectors.h"

namespace tandem {

using Kind = Question::Kind;

class DistributedObjective::Sums final : public CurvedObjective {
 public:
  Sums(DistributedObjective& crew, bool validates) : crew_(crew), validates_(validates) {}

  bool can_be_recorded() const override { return false; }
  bool is_model() const override { return true; }
  Index rows() const override { return crew_.rows_for(validates_).starts().back(); }
  double l2() const override { return validates_ ? 0 : crew_.loss_.l2; }

  Evaluation evaluate(const Matrix& weights) override { return evaluate_rows(weights, {}); }
  Matrix loss(const Matrix& weights) override { return loss_of_rows(weights, {}); }
  Matrix loss_of_rows(const Matrix& weights, const Matrix& rows) override {
    return penalized(Kind::loss, weights, rows);
  }

  Evaluation evaluate_rows(const Matrix& weights, const Matrix& rows) override {
    const Matrix both = penalized(Kind::gradient, weights, rows);
    return {window(both, weights.cols(), 1, 1), window(both, 0, 1, weights.cols())};
  }

  CurvatureForm set_curvature(const Matrix& weights, const Matrix& rows, CurvatureForm form) override {
    const bool is_stored = crew_.ask({.kind = Kind::curvature, .form = form}, weights, rows).at(0, 0) > 0;
    return is_stored ? CurvatureForm::stored : CurvatureForm::matrix_free;
  }

  Matrix gauss_newton(const Matrix& direction) override {
    return crew_.ask({Kind::product}, direction).to(direction.device());
  }

 private:
  Matrix penalized(Kind kind, const Matrix& given, const Matrix& rows) {
    const Matrix weights = on_host(given);
    const Matrix sums = crew_.ask({kind, validates_}, weights, rows);
    if (l2() > 0) {
      sums.set(0, sums.cols() - 1, sums.at(0, sums.cols() - 1) + l2() / 2 * dot(weights, weights));
      const Matrix gradient = window(sums, 0, 1, sums.cols() - 1);
      if (kind == Kind::gradient) add(gradient, weights, gradient, 1, l2());
    }
    return sums.to(given.device());
  }

  DistributedObjective& crew_;
  bool validates_;
};

class DistributedObjective::Squares final : public LeastSquaresObjective {
 public:
  Squares(DistributedObjective& crew, Sums& sums) : crew_(crew), sums_(sums) {}

  bool can_be_recorded() const override { return false; }
  bool is_model() const override { return true; }
  Evaluation evaluate(const Matrix& weights) override { return sums_.evaluate(weights); }
  Matrix loss(const Matrix& weights) override { return sums_.loss(weights); }
  double l2() const override { return sums_.l2(); }
  Index factor_unit() const override { return crew_.network_.outputs(); }
  Index factor_rows() const override { return sums_.rows() * factor_unit(); }
  double observations() const override { return crew_.counted_rows_ * static_cast<double>(factor_unit()); }
  std::optional<double> likelihood_rows() const override {
    return crew_.loss_.loss == Loss::cross_entropy ? std::optional(crew_.counted_rows_) : std::nullopt;
  }

  void factor(const Matrix& weights, Index first, const Matrix& block) override {
    block.copy_from(crew_.ask({.kind = Kind::factor, .first = first, .count = block.rows()}, weights)
                        .reshape(block.rows(), block.cols()));
  }

  bool gram(const Matrix& weights, const Matrix& square) override {
    const Matrix triangle = crew_.ask({Kind::gram}, weights);
    const Matrix filled = square.device().is_cpu() ? square : triangle.create(square.rows(), square.cols());
    fill(filled, 0);
    const std::size_t real = size_of(square.dtype());
    for (Index row = 0; row < square.rows(); ++row) {
      std::copy_n(host_bytes(triangle) + row * (row + 1) / 2 * real, (row + 1) * real, host_bytes(filled.row(row)));
    }
    if (!square.device().is_cpu()) square.copy_from(filled);
    return true;
  }

 private:
  DistributedObjective& crew_;
  Sums& sums_;
};

DistributedObjective::DistributedObjective(const TrainingProblem& lesson, const Network& network,
                                           const TrainOptions& options)
    : cluster_(options.compute.cluster),
      network_(network),
      loss_(lesson.loss),
      counted_rows_(counted_rows(lesson.cases.training, cluster_)) {
  require_penalty(loss_.l2);
  rows_.emplace_back(lesson, lesson.cases.training, false, network, options);
  if (lesson.cases.validation) rows_.emplace_back(lesson, *lesson.cases.validation, true, network, options);
}

void DistributedObjective::work(const std::function<void(const Objectives&)>& lead) {
  if (!cluster_.is_first()) {
    for (Question question; (question = value_of_first(cluster_, question)).kind != Kind::none;) {
      answer(question, Matrix(1, question.vector_size, network_.dtype()), {});
    }
    return;
  }
  Sums training(*this, false);
  Sums validation(*this, true);
  Squares squares(*this, training);
  const auto as_squares = [&]() -> LeastSquaresObjective& {
    require_dense_for_lm(network_);
    return squares;
  };
  lead({training, as_squares, rows_.size() > 1 ? &validation : nullptr});
  value_of_first(cluster_, Question{Kind::none});
}

Matrix DistributedObjective::ask(Question question, const Matrix& vector, const Matrix& sample) {
  question.vector_size = vector.cols();
  question.sample_rows = sample.size();
  value_of_first(cluster_, question);
  return answer(question, on_host(vector), sample.empty() ? std::vector<Index>() : sample.to_vector<Index>());
}

// Only the first rank has the vector's values and the sample.
Matrix DistributedObjective::answer(const Question& question, const Matrix& vector, const std::vector<Index>& sample) {
  SplitRows& rows = rows_for(question.validates);
  spread_from_first(cluster_, vector);
  Matrix own(0, 1, Dtype::int64);
  if (question.sample_rows > 0) {
    const Sorted sorted = sort_by_owner(rows.starts(), sample);
    own = own.create(std::ssize(sample));
    std::ranges::transform(sorted.places, host_data<Index>(own), [&](Index place) { return sample[place]; });
    own = Route(cluster_, sorted.counts).send(own);
  }
  Matrix sums = rows.answer(question, vector, own.values<Index>());
  sum_on_first(cluster_, sums);
  return sums;
}

}  // namespace tandem
