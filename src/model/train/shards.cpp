#include "model/train/shards.h"

#include <cmath>

#include "distributed/collectives.h"
#include "matrix/symmetric.h"
#include "matrix/transfers.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// Timing the devices would make the sums differ from run to run. A GPU's compute unit does about a quarter of the work
// of a whole processor.
Index capacity_of(const Device& device) { return device.info().is_gpu ? device.info().compute_units : 4; }

double total_weight(const Dataset& cases) {
  return cases.weights.empty() ? static_cast<double>(cases.features.rows())
                               : std::accumulate(cases.weights.begin(), cases.weights.end(), 0.0);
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

}  // namespace

SplitRows::SplitRows(const TrainingProblem& lesson, const Dataset& cases, bool validates, const Network& network,
                     const TrainOptions& options)
    : starts_(starts_of(options.compute.cluster, cases.features.rows())),
      outputs_(network.outputs()),
      is_count_(validates && lesson.counts_errors) {
  const Cluster& cluster = options.compute.cluster;
  const double mean_weight = sum_values(cluster, {total_weight(cases)})[0] / static_cast<double>(starts_.back());
  const std::vector<Device> devices = network.device().members();
  std::vector<Index> capacities = {0};
  for (const Device& device : devices) capacities.push_back(capacities.back() + capacity_of(device));

  for (std::size_t i = 0; i < devices.size(); ++i) {
    const Index begin = cases.features.rows() * capacities[i] / capacities.back();
    const Index end = cases.features.rows() * capacities[i + 1] / capacities.back();
    if (begin == end) continue;
    const Dataset own = cases.slice(begin, end);
    parts_.push_back({lesson.load(network.to(devices[i], network.dtype()), own, validates, 0, options.progress),
                      starts_[cluster.rank()] + begin,
                      total_weight(own) / static_cast<double>(end - begin) / mean_weight,
                      Matrix(0, 0, network.dtype(), devices[i])});
  }
  // The GPUs work through their queues while this thread does the CPU's part.
  std::ranges::stable_partition(parts_, [](const Part& part) { return !part.vector.device().is_cpu(); });
}

Index SplitRows::answer_size(const Question& question) const {
  const Index size = question.vector_size;
  switch (question.kind) {
    case Question::Kind::gradient: return size + 1;
    case Question::Kind::product: return size;
    case Question::Kind::gram: return size * (size + 1) / 2;
    case Question::Kind::factor: return question.count * size;
    default: return 1;
  }
}

Matrix SplitRows::answer(const Question& question, const Matrix& vector, std::span<const Index> sample) {
  std::vector<Pending> pending;
  for (Part& part : parts_) {
    if (part.vector.cols() != vector.cols()) part.vector = part.vector.create(1, vector.cols());
    part.vector.copy_from(vector);
    pending.push_back(ask(part, question, sample));
    mark(part.vector.device());  // OpenCL starts only once its queue is flushed.
  }

  Matrix total = vector.create(1, answer_size(question));
  fill(total, 0);
  for (auto& [pieces, factor, place] : pending) {
    for (const Matrix& piece : pieces) {
      const Matrix values = question.kind == Question::Kind::gram ? lower_triangle(on_host(piece)) : on_host(piece);
      const Matrix sums = window(total, std::exchange(place, place + values.size()), values.rows(), values.cols());
      add(sums, values, sums, 1, factor);
    }
  }
  return total;
}

SplitRows::Pending SplitRows::ask(Part& part, const Question& question, std::span<const Index> sample) const {
  NetworkObjective& objective = *part.objective;
  const bool takes_all = question.sample_rows == 0;
  std::vector<Index> own;
  for (const Index row : sample) {
    if (row >= part.first_row && row < part.first_row + objective.rows()) own.push_back(row - part.first_row);
  }
  const double share = part.mean_weight * static_cast<double>(takes_all ? objective.rows() : std::ssize(own)) /
                       static_cast<double>(takes_all ? starts_.back() : question.sample_rows);
  if (question.kind == Question::Kind::curvature) part.curvature_share = share;
  if (question.kind == Question::Kind::product ? part.curvature_share == 0 : share == 0) return {};

  const Matrix& vector = part.vector;
  Matrix list;
  if (!takes_all) {
    // A part's share of a sample has another size each time.
    if (part.sample.cols() != std::ssize(own)) objective.forget_samples();
    list = part.sample = Matrix(1, std::ssize(own), own).to(vector.device());
  }
  switch (question.kind) {
    case Question::Kind::loss:
      return {{column_sums(takes_all ? objective.loss(vector) : objective.loss_of_rows(vector, list))},
              is_count_ ? part.mean_weight : share};
    case Question::Kind::gradient: {
      const Evaluation parts = takes_all ? objective.evaluate(vector) : objective.evaluate_rows(vector, list);
      return {{column_sums(parts.gradient), column_sums(parts.loss)}, share};
    }
    case Question::Kind::curvature: {
      const bool is_stored = objective.set_curvature(vector, list, question.form) == CurvatureForm::stored;
      return {{Matrix(1, 1, std::vector{is_stored ? 1.0 : 0.0}).to(vector.dtype())}};
    }
    case Question::Kind::product: return {{column_sums(objective.gauss_newton(vector))}, part.curvature_share};
    case Question::Kind::gram: return {{gram_of(objective, vector)}, share};
    default: return ask_for_factor(part, question, share);
  }
}

SplitRows::Pending SplitRows::ask_for_factor(const Part& part, const Question& question, double share) const {
  LeastSquaresObjective& objective = *part.objective;
  const Index own_first = part.first_row * outputs_;
  const Index begin = std::max(question.first, own_first);
  const Index end = std::min(question.first + question.count, own_first + objective.factor_rows());
  if (begin >= end) return {};
  const Matrix block = part.vector.create(end - begin);
  objective.factor(part.vector, begin - own_first, block);
  return {{block}, std::sqrt(share), (begin - question.first) * block.cols()};
}

}  // namespace tandem
