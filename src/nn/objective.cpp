#include "tandem/nn/objective.h"

#include <cmath>
#include <map>

#include "device/profiled.h"
#include "matrix/access.h"
#include "matrix/backend.h"
#include "nn/pass.h"

namespace tandem {

struct NetworkObjective::State {
  // A pass and the room for its results, followed by the penalty's.
  struct Plan {
    std::unique_ptr<Pass> pass;
    Evaluation parts;
  };

  struct Batch {
    Matrix inputs, targets;
  };

  Plan make_plan(Product product, Index rows) const {
    const PassShape shape{network.layers(), product, options.loss, rows, network.dtype(), network.device()};
    Plan plan{network_backend(shape.device).make_pass(shape), {}};
    const bool is_penalized = options.l2 > 0;
    const Index penalty_parts = is_penalized ? ceil_div(shape.parameters(), weights_per_penalty_part) : 0;
    const Index gradient_parts = product == Product::gradient ? plan.pass->gradient_parts() + is_penalized : 0;
    plan.parts = {Matrix(plan.pass->loss_parts() + penalty_parts, 1, shape.dtype, shape.device, "the loss"),
                  Matrix(gradient_parts, shape.parameters(), shape.dtype, shape.device, "the gradient")};
    return plan;
  }

  Evaluation run(Product product, const Matrix& weights, const Batch& data) {
    require_like(weights, 1, network.parameters().cols(), network.parameters(), "the network's weights");
    const std::pair key{product, data.inputs.rows()};
    if (!plans.contains(key)) plans.emplace(key, make_plan(product, data.inputs.rows()));
    const auto& [pass, parts] = plans.at(key);

    const Profiled profiled(product == Product::gradient ? "network_gradient" : "network_loss", weights.dtype(),
                            weights.device(), data.inputs.bytes() + data.targets.bytes() + parts.gradient.bytes());
    const Index loss_parts = pass->loss_parts();
    const Index gradient_parts = std::min(pass->gradient_parts(), parts.gradient.rows());
    pass->run({.weights = weights,
               .inputs = data.inputs,
               .targets = data.targets,
               .parts = {parts.loss.slice(0, loss_parts), parts.gradient.slice(0, gradient_parts)}});
    if (options.l2 > 0) {
      network_backend(weights.device())
          .penalize(weights, options.l2,
                    {parts.loss.slice(loss_parts, parts.loss.rows()),
                     parts.gradient.slice(gradient_parts, parts.gradient.rows())});
    }
    return parts;
  }

  Network network;
  LossOptions options;
  Batch all;
  Batch sample = {};
  std::map<std::pair<Product, Index>, Plan> plans = {};
};

NetworkObjective::NetworkObjective(const Network& network, const Matrix& inputs, const Matrix& targets,
                                   const LossOptions& options) {
  if (!(options.l2 >= 0) || std::isinf(options.l2)) {
    fail<OptionError>("l2 must be a number of at least 0, not {:g}", options.l2);
  }
  if (inputs.rows() == 0) fail<ShapeError>("there are no rows to take a mean loss over");
  if (options.loss == Loss::cross_entropy && network.outputs() < 2) {
    fail<OptionError>("cross-entropy needs an output for each class, but the network has one output");
  }
  const auto placed = [&](const Matrix& data, Index cols, std::string_view what) {
    Matrix there = data;
    if (data.device() != network.device()) {
      there = Matrix(data.rows(), data.cols(), data.dtype(), network.device(), what);
      there.copy_from(data);
    }
    require_like(there, inputs.rows(), cols, network.parameters(), what);
    return there;
  };
  state_ = std::make_unique<State>(
      State{network,
            options,
            {placed(inputs, network.inputs(), "the inputs"), placed(targets, network.outputs(), "the targets")}});
}

NetworkObjective::~NetworkObjective() = default;

Index NetworkObjective::rows() const { return state_->all.inputs.rows(); }
Evaluation NetworkObjective::evaluate(const Matrix& weights) {
  return state_->run(Product::gradient, weights, state_->all);
}
Matrix NetworkObjective::loss(const Matrix& weights) { return state_->run(Product::loss, weights, state_->all).loss; }

Evaluation NetworkObjective::evaluate_rows(const Matrix& weights, const Matrix& rows) {
  const State::Batch& all = state_->all;
  if (rows.empty() || rows.dtype() != Dtype::int64 || rows.device() != all.inputs.device()) {
    fail<ShapeError>("evaluate_rows: needs int64 rows on {}, not {}", to_string(all.inputs.device()), describe(rows));
  }
  State::Batch& sample = state_->sample;
  if (sample.inputs.rows() != rows.size()) {
    sample = {state_->network.parameters().create(rows.size(), all.inputs.cols()),
              state_->network.parameters().create(rows.size(), all.targets.cols())};
  }
  matrix_backend(rows).move(Move::gather_rows, all.inputs, rows, this->rows(), sample.inputs);
  matrix_backend(rows).move(Move::gather_rows, all.targets, rows, this->rows(), sample.targets);
  return state_->run(Product::gradient, weights, sample);
}

}  // namespace tandem
