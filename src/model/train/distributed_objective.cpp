#include "model/train/distributed_objective.h"

#include "distributed/collectives.h"
#include "matrix/matrix.h"
#include "model/train/restarts.h"
#include "model/train/shards.h"
#include "nn/objective.h"
#include "optim/numerics.h"

namespace tandem {

// For pack(), which finds them by their arguments.

namespace {

// The loss over all ranks' rows of a dataset. The first rank calls the objective's methods, and the others serve().
class DistributedObjective final : public CurvedObjective, public LeastSquaresObjective {
 public:
  DistributedObjective(const TrainingProblem& problem, const DatasetLoss& term, bool is_for_validation)
      : cluster_(term.data.cluster),
        term_(term),
        is_for_validation_(is_for_validation),
        outputs_(problem.network.outputs()),
        shards_(problem, term) {}

  bool can_be_recorded() const override { return false; }
  bool is_model() const override { return true; }
  Index rows() const override { return term_.total_rows(); }
  double l2() const override { return term_.loss.l2; }
  Index factor_unit() const override { return outputs_; }
  Index factor_rows() const override { return rows() * outputs_; }
  double observations() const override { return term_.effective_rows * static_cast<double>(outputs_); }
  std::optional<double> likelihood_rows() const override {
    return is_likelihood(term_.loss.loss) ? std::optional(term_.effective_rows) : std::nullopt;
  }

  Matrix loss(const Matrix& weights) override { return loss_of_rows(weights, {}); }
  Matrix loss_of_rows(const Matrix& weights, const Matrix& rows) override {
    return penalized(Kind::loss, weights, rows);
  }
  Evaluation evaluate(const Matrix& weights) override { return evaluate_rows(weights, {}); }
  Evaluation evaluate_rows(const Matrix& weights, const Matrix& rows) override {
    const Matrix both = penalized(Kind::gradient, weights, rows);
    return {window(both, weights.cols(), 1, 1), window(both, 0, 1, weights.cols())};
  }

  CurvatureForm set_curvature(const Matrix& weights, const Matrix& rows, CurvatureForm form) override {
    const bool is_stored = call({.kind = Kind::curvature, .form = form}, weights, rows).at(0, 0) > 0;
    return is_stored ? CurvatureForm::stored : CurvatureForm::matrix_free;
  }
  Matrix gauss_newton(const Matrix& direction) override {
    return call({Kind::product}, direction).to(direction.device());
  }

  void factor(const Matrix& weights, Index first, const Matrix& block) override {
    const Matrix values = call({.kind = Kind::factor, .first = first, .count = block.rows()}, weights);
    block.copy_from(values.reshape(block.rows(), block.cols()));
  }
  bool gram(const Matrix& weights, const Matrix& square, const std::function<bool()>& /*should_continue*/) override {
    const Matrix triangle = call({Kind::gram}, weights);
    const Matrix filled = square.device().is_cpu() ? square : triangle.create(square.rows(), square.cols());
    fill(filled, 0);
    const std::size_t real = size_of(square.dtype());
    for (Index row = 0; row < square.rows(); ++row) {
      std::copy_n(host_bytes(triangle) + row * (row + 1) / 2 * real, (row + 1) * real, host_bytes(filled.row(row)));
    }
    if (!square.device().is_cpu()) square.copy_from(filled);
    return true;
  }

  // Does this rank's part of a request. Only the first rank gives the vector's values and the sample, and gets the sum.
  Matrix serve(const Request& request, const Matrix& vector, const std::vector<Index>& sample = {}) {
    broadcast_in_place(cluster_, vector);
    Matrix own(0, 1, Dtype::int64);
    if (request.sample_rows > 0) {
      const auto [places, counts] = sort_by_owner(term_.starts, sample);
      own = own.create(std::ssize(sample));
      for (Index* row = host_data<Index>(own); const Index place : places) *row++ = sample[place];
      own = Route(cluster_, counts).send(own);
    }
    Matrix sums = shards_.sum(request, vector, own.values<Index>());
    reduce_in_place(cluster_, sums);
    return sums;
  }

 private:
  using Kind = Request::Kind;

  // Sends the request to every rank, and returns the sum of their results on the CPU.
  Matrix call(Request request, const Matrix& vector, const Matrix& sample = {}) {
    request.is_for_validation = is_for_validation_;
    request.vector_size = vector.cols();
    request.sample_rows = sample.size();
    broadcast(cluster_, request);
    return serve(request, on_host(vector), sample.empty() ? std::vector<Index>() : sample.to_vector<Index>());
  }

  Matrix penalized(Kind kind, const Matrix& given, const Matrix& rows) {
    const Matrix weights = on_host(given);
    const Matrix sums = call({kind}, weights, rows);
    if (l2() > 0) {
      sums.set(0, sums.cols() - 1, sums.at(0, sums.cols() - 1) + l2() / 2 * dot(weights, weights));
      const Matrix gradient = window(sums, 0, 1, sums.cols() - 1);
      if (kind == Kind::gradient) add(gradient, weights, gradient, 1, l2());
    }
    return sums.to(given.device());
  }

  Cluster cluster_;
  const DatasetLoss& term_;
  bool is_for_validation_;
  Index outputs_;
  Shards shards_;
};

}  // namespace

Solution solve_distributed(const TrainingProblem& problem) {
  const Cluster& cluster = problem.training.data.cluster;
  const Network& network = problem.network;
  require_penalty(problem.training.loss.l2);
  DistributedObjective training(problem, problem.training, false);
  const auto validation =
      problem.validation ? std::make_unique<DistributedObjective>(problem, *problem.validation, true) : nullptr;
  Solution solution;
  if (cluster.is_first()) {
    const auto least_squares = [&]() -> LeastSquaresObjective& {
      require_dense_for_lm(network);
      return training;
    };
    solution = solve_in_turn(problem, {training, least_squares, static_cast<CurvedObjective*>(validation.get())});
    broadcast(cluster, Request{Request::Kind::stop});
  } else {
    for (Request request; (request = broadcast(cluster, request)).kind != Request::Kind::stop;) {
      (request.is_for_validation ? *validation : training)
          .serve(request, Matrix(1, request.vector_size, network.dtype()));
    }
  }

  const Index kept = broadcast(cluster, solution.weights.rows());
  if (!cluster.is_first()) solution.weights = Matrix(kept, network.parameters().cols(), network.dtype());
  broadcast_in_place(cluster, solution.weights);
  solution.summary = broadcast(cluster, solution.summary);
  return solution;
}

}  // namespace tandem
