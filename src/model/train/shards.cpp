#include "model/train/shards.h"

#include <cmath>
#include <numeric>

#include "distributed/collectives.h"
#include "matrix/operations/symmetric.h"
#include "matrix/transfers.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// Timing the devices would make the sums differ from run to run. A GPU's compute unit does about a quarter of the work
// of a whole processor.
Index capacity_of(const Device& device) { return device.info().is_gpu ? device.info().compute_units : 4; }

double total_weight(const Dataset& data) {
  return data.weights.empty() ? static_cast<double>(data.rows())
                              : std::accumulate(data.weights.begin(), data.weights.end(), 0.0);
}

Matrix gram_of(LeastSquaresObjective& objective, const Matrix& weights) {
  Gram gram(weights.cols(), weights);
  if (objective.gram(weights, gram.square())) return gram.square();
  const Index rows = objective.factor_rows();
  const Matrix block =
      weights.create(std::min(rows, round_up(Gram::block_rows(weights.cols(), weights), objective.factor_unit())));
  for (Index first = 0; first < rows; first += block.rows()) {
    const Matrix some = block.slice(0, std::min(block.rows(), rows - first));
    objective.factor(weights, first, some);
    gram.add(some, first == 0);
  }
  return gram.total();
}

Matrix lower_triangle(const Matrix& square) {
  const Index size = square.rows();
  Matrix triangle = square.create(1, size * (size + 1) / 2);
  const std::size_t real = size_of(square.dtype());
  for (Index row = 0; row < size; ++row) {
    std::copy_n(host_bytes(square) + row * size * real, (row + 1) * real,
                host_bytes(triangle) + row * (row + 1) / 2 * real);
  }
  return triangle;
}

Index result_size(const Request& request) {
  const Index size = request.vector_size;
  switch (request.kind) {
    case Request::Kind::gradient: return size + 1;
    case Request::Kind::product: return size;
    case Request::Kind::gram: return size * (size + 1) / 2;
    case Request::Kind::factor: return request.count * size;
    default: return 1;
  }
}

}  // namespace

Shards::Shards(const TrainingProblem& problem, const DatasetLoss& term)
    : total_rows_(term.total_rows()), outputs_(problem.network.outputs()), is_count_(term.loss.counts_errors) {
  const Dataset& data = term.data;
  const double mean_weight = all_reduce_sum(data.cluster, {total_weight(data)})[0] / static_cast<double>(total_rows_);
  LossOptions unpenalized = term.loss;
  unpenalized.l2 = 0;
  const std::vector<Device> devices = problem.network.device().members();
  std::vector<Index> capacities = {0};
  for (const Device& device : devices) capacities.push_back(capacities.back() + capacity_of(device));

  for (std::size_t i = 0; i < devices.size(); ++i) {
    const Index begin = data.rows() * capacities[i] / capacities.back();
    const Index end = data.rows() * capacities[i + 1] / capacities.back();
    if (begin == end) continue;
    const Dataset own = data.slice(begin, end);
    const Network network = problem.network.to(devices[i], problem.network.dtype());
    shards_.push_back({problem.objective(own, unpenalized, network, problem.plan.data.progress),
                       term.starts[data.cluster.rank()] + begin,
                       total_weight(own) / static_cast<double>(end - begin) / mean_weight,
                       Matrix(0, 0, network.dtype(), devices[i])});
  }
  // The GPUs work through their queues while this thread does the CPU's shard.
  std::ranges::stable_partition(shards_, [](const Shard& shard) { return !shard.vector.device().is_cpu(); });
}

Matrix Shards::sum(const Request& request, const Matrix& vector, std::span<const Index> sample) {
  std::vector<Pending> pending;
  for (Shard& shard : shards_) {
    if (shard.vector.cols() != vector.cols()) shard.vector = shard.vector.create(1, vector.cols());
    shard.vector.copy_from(vector);
    pending.push_back(enqueue(shard, request, sample));
    mark(shard.vector.device());  // OpenCL starts only once its queue is flushed.
  }

  Matrix total = vector.create(1, result_size(request));
  fill(total, 0);
  for (auto& [pieces, factor, place] : pending) {
    for (const Matrix& piece : pieces) {
      const Matrix values = request.kind == Request::Kind::gram ? lower_triangle(on_host(piece)) : on_host(piece);
      const Matrix sums = window(total, std::exchange(place, place + values.size()), values.rows(), values.cols());
      add(sums, values, sums, 1, factor);
    }
  }
  return total;
}

Shards::Pending Shards::enqueue(Shard& shard, const Request& request, std::span<const Index> sample) const {
  NetworkObjective& objective = *shard.objective;
  const bool takes_all = request.sample_rows == 0;
  std::vector<Index> own;
  for (const Index row : sample) {
    if (row >= shard.first_row && row < shard.first_row + objective.rows()) own.push_back(row - shard.first_row);
  }
  const double share = shard.mean_weight * static_cast<double>(takes_all ? objective.rows() : std::ssize(own)) /
                       static_cast<double>(takes_all ? total_rows_ : request.sample_rows);
  if (request.kind == Request::Kind::curvature) shard.curvature_share = share;
  if (request.kind == Request::Kind::product ? shard.curvature_share == 0 : share == 0) return {};

  const Matrix& vector = shard.vector;
  Matrix list;
  if (!takes_all) {
    // A shard's share of a sample has another size each time.
    if (shard.sample.cols() != std::ssize(own)) objective.forget_samples();
    list = shard.sample = Matrix(1, std::ssize(own), own).to(vector.device());
  }
  switch (request.kind) {
    case Request::Kind::loss:
      return {{column_sums(takes_all ? objective.loss(vector) : objective.loss_of_rows(vector, list))},
              is_count_ ? shard.mean_weight : share};
    case Request::Kind::gradient: {
      const Evaluation parts = takes_all ? objective.evaluate(vector) : objective.evaluate_rows(vector, list);
      return {{column_sums(parts.gradient), column_sums(parts.loss)}, share};
    }
    case Request::Kind::curvature: {
      const bool is_stored = objective.set_curvature(vector, list, request.form) == CurvatureForm::stored;
      return {{Matrix(1, 1, std::vector{is_stored ? 1.0 : 0.0}).to(vector.dtype())}};
    }
    case Request::Kind::product: return {{column_sums(objective.gauss_newton(vector))}, shard.curvature_share};
    case Request::Kind::gram: return {{gram_of(objective, vector)}, share};
    default: return enqueue_factor(shard, request, share);
  }
}

Shards::Pending Shards::enqueue_factor(const Shard& shard, const Request& request, double share) const {
  LeastSquaresObjective& objective = *shard.objective;
  const Index own_first = shard.first_row * outputs_;
  const Index begin = std::max(request.first, own_first);
  const Index end = std::min(request.first + request.count, own_first + objective.factor_rows());
  if (begin >= end) return {};
  const Matrix block = shard.vector.create(end - begin);
  objective.factor(shard.vector, begin - own_first, block);
  return {{block}, std::sqrt(share), (begin - request.first) * block.cols()};
}

}  // namespace tandem
