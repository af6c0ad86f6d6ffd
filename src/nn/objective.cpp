#include "tandem/nn/objective.h"

#include <cmath>
#include <map>

#include "device/profiled.h"
#include "matrix/access.h"
#include "matrix/backend.h"
#include "nn/curvature.h"
#include "nn/pass.h"

namespace tandem {
namespace {

void check(const Network& network, Index rows, const LossOptions& options) {
  if (!(options.l2 >= 0) || std::isinf(options.l2)) {
    fail<OptionError>("l2 must be a number of at least 0, not {:g}", options.l2);
  }
  if (rows == 0) fail<ShapeError>("there are no rows to take a mean loss over");
  if (options.loss == Loss::cross_entropy && network.outputs() < 2) {
    fail<OptionError>("cross-entropy needs an output for each class, but the network has one output");
  }
}

// A dense network's passes take all of their rows from its device.
HeldRows hold(const Matrix& data, Index rows, Index cols, const Network& network, bool may_stream,
              std::string_view what) {
  require_like(data, rows, cols, Matrix(0, 0, network.dtype(), data.device()), what);
  if (may_stream || data.device() == network.device()) return {data, network};
  const Matrix there(rows, cols, data.dtype(), network.device(), what);
  there.copy_from(data);
  return {there, network};
}

}  // namespace

struct NetworkObjective::State {
  // A dense network's pass, and the room for its results.
  struct Plan {
    std::unique_ptr<Pass> pass;
    Evaluation parts;
  };

  struct Batch {
    Matrix inputs, targets;
  };

  // The penalty's parts follow those of the data.
  Evaluation room_for(Product product, Index loss_parts, Index gradient_parts, Evaluation& room) const {
    const Matrix& like = network.parameters();
    if (options.l2 > 0) loss_parts += ceil_div(like.cols(), weights_per_penalty_part);
    gradient_parts = product == Product::gradient ? gradient_parts + (options.l2 > 0) : 0;
    if (room.loss.rows() < loss_parts) room.loss = Matrix(loss_parts, 1, like.dtype(), like.device(), "the loss");
    if (room.gradient.rows() < gradient_parts) {
      room.gradient = Matrix(gradient_parts, like.cols(), like.dtype(), like.device(), "the gradient");
    }
    return {room.loss.slice(0, loss_parts), room.gradient.slice(0, gradient_parts)};
  }

  void penalize(const Matrix& weights, const Evaluation& parts) const {
    if (options.l2 == 0) return;
    const auto last = [](const Matrix& all, Index count) {
      return all.slice(std::max<Index>(0, all.rows() - count), all.rows());
    };
    network_backend(weights.device())
        .penalize(weights, options.l2,
                  {last(parts.loss, ceil_div(weights.cols(), weights_per_penalty_part)), last(parts.gradient, 1)});
  }

  Batch gather(const Matrix& list) {
    if (list.empty()) return {inputs.values(), targets.values()};
    Batch& sample = samples[list.size()];
    if (sample.inputs.empty()) {
      sample = {inputs.values().create(list.size()), targets.values().create(list.size())};
    }
    matrix_backend(list).move(Move::gather_rows, inputs.values(), list, inputs.rows(), sample.inputs);
    matrix_backend(list).move(Move::gather_rows, targets.values(), list, inputs.rows(), sample.targets);
    return sample;
  }

  Evaluation run_dense(Product product, const Matrix& weights, const Batch& data) {
    auto& [pass, room] = plans[{product, data.inputs.rows()}];
    if (!pass) {
      pass = network_backend(network.device())
                 .make_pass(
                     {network.layers(), product, options.loss, data.inputs.rows(), network.dtype(), network.device()});
    }
    Evaluation parts = room_for(product, pass->loss_parts(), pass->gradient_parts(), room);
    pass->run({.weights = weights,
               .inputs = data.inputs,
               .targets = data.targets,
               .parts = {parts.loss.slice(0, pass->loss_parts()),
                         parts.gradient.slice(0, std::min(pass->gradient_parts(), parts.gradient.rows()))}});
    return parts;
  }

  Evaluation run_staged(Product product, const Matrix& weights, const Matrix& list) {
    const bool goes_back = product == Product::gradient;
    const Schedule schedule = staged->schedule(list.empty() ? inputs.rows() : list.size());
    const Index each = staged->backend().turn_parts(schedule.chunk_rows);
    Evaluation parts = room_for(product, schedule.parts() * each, schedule.parts(), staged_room);
    const Ending ending = options.counts_errors && !goes_back ? Ending::count_errors : Ending::take_loss;
    staged->take_weights(weights, goes_back);
    staged->for_each_chunk(schedule, true, [&](const Chunk& chunk) {
      inputs.load(list, chunk, chunk.values.front().values);
      targets.load(list, chunk, chunk.targets);
      staged->forward(chunk.values);
      staged->backend().turn({ending, options.loss, staged->stages().back().activation, chunk.rows(),
                              1 / static_cast<double>(schedule.rows)},
                             chunk.values.back().values, chunk.targets, chunk.changes.back(),
                             parts.loss.slice(chunk.part * each, (chunk.part + 1) * each), chunk.is_first);
      if (!goes_back) return;
      staged->pull(chunk.values, chunk.changes);
      staged->add_gradient(chunk.values, chunk.changes, parts.gradient.row(chunk.part), chunk.is_first);
    });
    return parts;
  }

  Evaluation run(Product product, const Matrix& weights, const Matrix& list) {
    require_parameters(weights, "the network's weights");
    const Profiled profiled(product == Product::gradient ? "network_gradient" : "network_loss", weights.dtype(),
                            weights.device(),
                            (inputs.values().bytes() + targets.values().bytes()) / inputs.rows() *
                                (list.empty() ? inputs.rows() : list.size()));
    Evaluation parts = staged ? run_staged(product, weights, list) : run_dense(product, weights, gather(list));
    penalize(weights, parts);
    return parts;
  }

  void require_parameters(const Matrix& vector, std::string_view what) const {
    require_like(vector, 1, network.parameters().cols(), network.parameters(), what);
  }

  const Matrix& checked_list(const Matrix& list) const {
    if (list.empty() || list.dtype() != Dtype::int64 || list.device() != network.device()) {
      fail<ShapeError>("evaluate_rows: needs int64 rows on {}, not {}", to_string(network.device()), describe(list));
    }
    return list;
  }

  Curvature& curvature_for(const Matrix& direction) const {
    if (!curvature) fail<OptionError>("call set_curvature() before asking for a product");
    require_parameters(direction, "the direction");
    return *curvature;
  }

  Network network;
  LossOptions options;
  HeldRows inputs, targets;

  std::unique_ptr<StagedNetwork> staged;  // Null if a dense network's fused passes serve.
  Evaluation staged_room = {};
  std::map<Index, Batch> samples = {};
  std::map<std::pair<Product, Index>, Plan> plans = {};
  std::unique_ptr<Curvature> curvature = nullptr;
};

NetworkObjective::NetworkObjective(const Network& network, const Matrix& inputs, const Matrix& targets,
                                   const LossOptions& options) {
  check(network, inputs.rows(), options);
  const bool is_staged = !network.image_layers().empty() || options.counts_errors;
  state_ = std::make_unique<State>(
      State{network, options, hold(inputs, inputs.rows(), network.inputs(), network, is_staged, "the inputs"),
            hold(targets, inputs.rows(), network.outputs(), network, is_staged, "the targets"),
            is_staged ? std::make_unique<StagedNetwork>(network) : nullptr});
}

NetworkObjective::NetworkObjective(const Network& network, const RowSource& inputs, const Matrix& targets,
                                   const LossOptions& options, const InputOptions& input_options) {
  check(network, inputs.rows(), options);
  if (inputs.cols() != network.inputs()) {
    fail<ShapeError>("the inputs have {} columns but the network takes {}", inputs.cols(), network.inputs());
  }
  state_ = std::make_unique<State>(State{network, options, HeldRows(inputs, network, input_options),
                                         hold(targets, inputs.rows(), network.outputs(), network, true, "the targets"),
                                         std::make_unique<StagedNetwork>(network)});
}

NetworkObjective::~NetworkObjective() = default;

Index NetworkObjective::rows() const { return state_->inputs.rows(); }
double NetworkObjective::l2() const { return state_->options.l2; }
bool NetworkObjective::can_be_recorded() const {
  return !state_->inputs.is_streamed() && !state_->targets.is_streamed();
}

Evaluation NetworkObjective::evaluate(const Matrix& weights) { return state_->run(Product::gradient, weights, {}); }
Matrix NetworkObjective::loss(const Matrix& weights) { return state_->run(Product::loss, weights, {}).loss; }

Evaluation NetworkObjective::evaluate_rows(const Matrix& weights, const Matrix& rows) {
  return state_->run(Product::gradient, weights, state_->checked_list(rows));
}

Matrix NetworkObjective::loss_of_rows(const Matrix& weights, const Matrix& rows) {
  return state_->run(Product::loss, weights, state_->checked_list(rows)).loss;
}

CurvatureForm NetworkObjective::set_curvature(const Matrix& weights, const Matrix& rows, CurvatureForm form) {
  state_->require_parameters(weights, "the network's weights");
  if (!rows.empty()) state_->checked_list(rows);
  // A failure must not leave a point that is half prepared.
  std::unique_ptr<Curvature> curvature = std::move(state_->curvature);
  if (!curvature) curvature = std::make_unique<Curvature>(state_->network, state_->inputs, state_->options.loss);
  form = curvature->prepare(weights, rows, form);
  state_->curvature = std::move(curvature);
  return form;
}

Matrix NetworkObjective::gauss_newton(const Matrix& direction) {
  return state_->curvature_for(direction).product(direction);
}

Matrix NetworkObjective::curvature_probe(std::uint64_t seed) {
  return state_->curvature_for(state_->network.parameters()).probe(seed);
}

Matrix NetworkObjective::jacobian_product(const Matrix& direction) {
  return state_->curvature_for(direction).output_change(direction);
}

}  // namespace tandem
