#include "nn/objective.h"

#include <cmath>
#include <map>
#include <numeric>

#include "device/profiled.h"
#include "matrix/backend.h"
#include "matrix/matrix.h"
#include "nn/curvature/curvature.h"
#include "nn/curvature/jacobian.h"
#include "nn/network.h"

namespace tandem {
namespace {

void check(const Network& network, Index rows, const LossOptions& options) {
  require_penalty(options.l2);
  if (rows == 0) fail<ShapeError>("there are no rows to take a mean loss over");
  if (options.loss == Loss::cross_entropy && network.outputs() < 2) {
    fail<OptionError>("cross-entropy needs an output for each class, but the network has one output");
  }
  require_huber_delta(options.huber_delta);
  if (options.loss != Loss::huber && options.huber_delta != LossOptions().huber_delta) {
    fail<OptionError>("a delta is for the loss huber, not {}", to_string(options.loss));
  }
  const std::vector<double>& weights = options.row_weights;
  if (weights.empty()) return;
  if (std::ssize(weights) != rows) fail<ShapeError>("there are {} weights for {} rows", weights.size(), rows);
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (!std::isfinite(total) || total <= 0 || std::ranges::min(weights) < 0) {
    fail<DataError>("the rows' weights must be finite, at least 0, and not all zero");
  }
}

// Checks and places the inputs or the targets. A fused pass cannot stream, so its rows are copied to the device.
HeldRows hold(const Matrix& data, Index rows, Index cols, const Network& network, bool may_stream,
              std::string_view what) {
  require_like(data, rows, cols, Matrix(0, 0, network.dtype(), data.device()), what);
  if (may_stream || data.device() == network.device()) return {data, network.device()};
  const Matrix there(rows, cols, data.dtype(), network.device(), what);
  there.copy_from(data);
  return {there, network.device()};
}

void check_poisson_targets(const Matrix& targets) {
  const double most = std::exp(poisson_knee);
  for (const double target : targets.to_vector<double>()) {
    if (target < 0) fail<DataError>("the loss poisson needs targets of at least 0, not {:g}", target);
    if (target > most)
      fail<DataError>("the loss poisson takes targets up to {:.0e}, not {:g}; scale them", most, target);
  }
}

// Row weights, scaled to a mean of 1, become a further column of the targets.
HeldRows hold_targets(const Matrix& targets, Index rows, const Network& network, bool may_stream,
                      const LossOptions& options) {
  if (options.loss == Loss::poisson) check_poisson_targets(targets);
  const Index cols = network.outputs();
  if (options.row_weights.empty()) return hold(targets, rows, cols, network, may_stream, "the targets");
  require_like(targets, rows, cols, Matrix(0, 0, network.dtype(), targets.device()), "the targets");
  const std::vector<double>& weights = options.row_weights;
  const double mean = std::accumulate(weights.begin(), weights.end(), 0.0) / static_cast<double>(rows);
  const Matrix joined(rows, cols + 1, network.dtype());
  joined.generate([&, values = targets.to_vector<double>()](Index row, Index col) {
    return col < cols ? values[row * cols + col] : weights[row] / mean;
  });
  return hold(joined, rows, cols + 1, network, may_stream, "the targets");
}

}  // namespace

double counted_rows(const std::vector<double>& weights, Index rows) {
  const bool are_counts = !weights.empty() && std::ranges::all_of(weights, [](double w) { return w == std::floor(w); });
  return are_counts ? std::accumulate(weights.begin(), weights.end(), 0.0) : static_cast<double>(rows);
}

bool is_likelihood(Loss loss) {
  switch (loss) {
    case Loss::cross_entropy:
    case Loss::binary_cross_entropy: return true;
    case Loss::poisson:  // The targets may be in any unit, so their dispersion is unknown.
    case Loss::squared:
    case Loss::huber: break;
  }
  return false;
}

void require_penalty(double l2) {
  if (!(l2 >= 0) || std::isinf(l2)) fail<OptionError>("l2 must be a number of at least 0, not {:g}", l2);
}

void require_huber_delta(double delta) {
  if (!(delta > 0 && delta < 1e30)) {
    fail<OptionError>("Huber's delta must be a positive number, not {:g}", delta);
  }
}

void require_dense_for_lm(const Network& network) {
  if (network.is_dense()) return;
  fail<OptionError>("Levenberg-Marquardt is for dense networks; for {}, use the solver newton",
                    network.takes_images()           ? "convolutions"
                    : network.embedding() != nullptr ? "the layer embed"
                                                     : "the layer gaussian");
}

struct NetworkObjective::State final : LeastSquaresObjective {
  State(const Network& network, const LossOptions& options, HeldRows inputs, const Matrix& targets, bool is_staged)
      : network(network),
        layers(network.layers()),
        options(options),
        row_loss{options.loss, !options.row_weights.empty(), options.huber_delta},
        inputs(std::move(inputs)),
        targets(hold_targets(targets, this->inputs.rows(), network, is_staged, options)),
        staged(is_staged ? std::make_unique<StagedNetwork>(layers, network.parameters(), row_loss) : nullptr) {}

  Evaluation evaluate(const Matrix& weights) override { return run(PassKind::gradient, weights, {}); }
  Matrix loss(const Matrix& weights) override { return run(PassKind::loss, weights, {}).loss; }
  bool is_model() const override { return true; }
  double l2() const override { return options.l2; }
  Index factor_rows() const override { return inputs.rows() * network.outputs(); }
  Index factor_unit() const override { return network.outputs(); }
  double observations() const override {
    return counted_rows(options.row_weights, inputs.rows()) * static_cast<double>(network.outputs());
  }
  std::optional<double> likelihood_rows() const override {
    if (!is_likelihood(options.loss)) return std::nullopt;
    return counted_rows(options.row_weights, inputs.rows());
  }

  void factor(const Matrix& weights, Index first, const Matrix& block) override {
    require_parameters(weights, "the network's weights");
    require_like(block, round_up(block.rows(), factor_unit()), weights.cols(), weights, "the factor's block");
    if (first < 0 || first % factor_unit() != 0 || first + block.rows() > factor_rows()) {
      fail<ShapeError>("the factor has no block of {} rows at row {}", block.rows(), first);
    }
    jacobian().fill_factor(weights, first / factor_unit(), block);
  }

  bool gram(const Matrix& weights, const Matrix& square, const std::function<bool()>& should_continue) override {
    require_parameters(weights, "the network's weights");
    require_like(square, weights.cols(), weights.cols(), weights, "the Gram matrix");
    return jacobian().fill_gram(weights, square, should_continue);
  }

  Jacobian& jacobian() {
    return factored ? *factored : factored.emplace(layers, network.parameters(), row_loss, inputs, targets);
  }

  // A fused pass, and the memory for its results.
  struct CachedPass {
    std::unique_ptr<NetworkPass> pass;
    Evaluation parts;
    Matrix outputs;
  };

  struct Batch {
    Matrix inputs, targets;
  };

  // The weights and rows at which Gauss-Newton products are taken. The arrays are empty unless a fused pass takes them.
  struct CurvaturePoint {
    Matrix weights, list;
    Batch data;
    bool has_stages;
  };

  Index rows_in(const Matrix& list) const { return list.empty() ? inputs.rows() : list.size(); }
  bool counts_errors(PassKind kind) const { return options.counts_errors && kind != PassKind::gradient; }
  bool has_penalty(PassKind kind) const { return options.l2 > 0 && !counts_errors(kind); }

  // Returns views of `room`, which grows if it must, for the data's parts followed by the penalty's.
  Evaluation room_for(PassKind kind, const Matrix& like, Index loss_parts, Index gradient_parts,
                      Evaluation& room) const {
    if (has_penalty(kind)) loss_parts += ceil_div(like.cols(), weights_per_penalty_part);
    gradient_parts = kind >= PassKind::gradient ? gradient_parts + has_penalty(kind) : 0;
    if (room.loss.rows() < loss_parts) room.loss = Matrix(loss_parts, 1, like.dtype(), like.device(), "the loss");
    if (room.gradient.rows() < gradient_parts) {
      room.gradient = Matrix(gradient_parts, like.cols(), like.dtype(), like.device(), "the gradient");
    }
    return {room.loss.slice(0, loss_parts), room.gradient.slice(0, gradient_parts)};
  }

  void penalize(const Matrix& weights, const Evaluation& parts) const {
    const auto last = [](const Matrix& all, Index count) {
      return all.slice(std::max<Index>(0, all.rows() - count), all.rows());
    };
    network_backend(weights.device())
        .penalize(weights, options.l2,
                  {last(parts.loss, ceil_div(weights.cols(), weights_per_penalty_part)), last(parts.gradient, 1)});
  }

  Batch gather(const Matrix& list) {
    if (list.empty()) return {inputs.values(), targets.values()};
    const Index rows = list.size();
    Batch& sample = samples[rows];
    if (sample.inputs.empty()) sample = {inputs.values().create(rows), targets.values().create(rows)};
    matrix_backend(list).move(Move::gather_rows, inputs.values(), list, inputs.rows(), sample.inputs);
    matrix_backend(list).move(Move::gather_rows, targets.values(), list, inputs.rows(), sample.targets);
    return sample;
  }

  CachedPass& pass_for(PassKind kind, Index rows, Index members) {
    CachedPass& cached = passes[{kind, rows, members}];
    if (!cached.pass) cached.pass = make_pass(network, kind, rows, inputs.coding(), row_loss, members);
    return cached;
  }

  // Runs a fused pass. The result has room for the penalty's parts, except in a Gauss-Newton product, which has none.
  Evaluation run_dense(PassKind kind, const Matrix& weights, const Batch& data, const Matrix& direction = {}) {
    auto& [pass, room, outputs] = pass_for(kind, data.inputs.rows(), weights.cols() / network.parameters().cols());
    const Evaluation parts = room_for(kind, weights, pass->loss_parts(), pass->gradient_parts(), room);
    const Evaluation own{parts.loss.slice(0, pass->loss_parts()),
                         parts.gradient.slice(0, std::min(pass->gradient_parts(), parts.gradient.rows()))};
    pass->run({weights, data.inputs, data.targets, {}, own, direction});
    return kind == PassKind::gauss_newton ? own : parts;
  }

  // No fused pass counts errors, so one writes the outputs for the stages' head.
  Evaluation count_errors(const Matrix& weights, const Batch& data) {
    const Index rows = data.inputs.rows();
    const StageBackend& backend = stage_backend(weights.device());
    auto& [pass, room, outputs] = pass_for(PassKind::outputs, rows, 1);
    if (outputs.empty()) outputs = weights.create(rows, network.outputs());
    Evaluation parts = room_for(PassKind::loss, weights, backend.head_parts(rows), 0, room);
    pass->run({.weights = weights, .inputs = data.inputs, .outputs = outputs});
    backend.apply_head({HeadKind::errors, row_loss, layers.back().activation(), rows}, outputs, data.targets, outputs,
                       parts.loss, true);
    return parts;
  }

  Evaluation run_staged(PassKind kind, const Matrix& weights, const Matrix& list) {
    const bool needs_backward = kind == PassKind::gradient;
    const ChunkSchedule schedule = staged->schedule(rows_in(list));
    const Index each = staged->backend().head_parts(schedule.chunk_rows);
    Evaluation parts = room_for(kind, weights, schedule.parts() * each, schedule.parts(), staged_room);
    const HeadKind head = counts_errors(kind) ? HeadKind::errors : HeadKind::loss;
    staged->set_weights(weights, needs_backward);
    staged->for_each_chunk(schedule, true, [&](const StageChunk& chunk) {
      inputs.load(list, chunk, chunk.values.front().values);
      targets.load(list, chunk, chunk.targets);
      staged->forward(chunk.values);
      staged->backend().apply_head(
          {head, row_loss, staged->stages().back().activation, chunk.rows(), 1 / static_cast<double>(schedule.rows)},
          chunk.values.back().values, chunk.targets, chunk.changes.back(),
          parts.loss.slice(chunk.part * each, (chunk.part + 1) * each), chunk.is_first);
      if (!needs_backward) return;
      staged->vjp(chunk.values, chunk.changes);
      staged->add_gradient(chunk.values, chunk.changes, parts.gradient.row(chunk.part), chunk.is_first);
    });
    return parts;
  }

  Evaluation run(PassKind kind, const Matrix& weights, const Matrix& list) {
    const Matrix& one = network.parameters();
    const Index members = staged || options.counts_errors ? 1 : std::max<Index>(1, weights.cols() / one.cols());
    require_like(weights, 1, members * one.cols(), one, "the network's weights");
    const std::size_t bytes = (inputs.values().bytes() + targets.values().bytes()) / inputs.rows() * rows_in(list);
    const Profiled profiled(kind == PassKind::gradient ? "network_gradient" : "network_loss", weights.dtype(),
                            weights.device(), bytes);
    if (!staged && counts_errors(kind)) return count_errors(weights, gather(list));
    Evaluation parts = staged ? run_staged(kind, weights, list) : run_dense(kind, weights, gather(list));
    if (has_penalty(kind)) penalize(weights, parts);
    return parts;
  }

  void require_parameters(const Matrix& vector, std::string_view what) const {
    require_like(vector, 1, network.parameters().cols(), network.parameters(), what);
  }

  Matrix checked_list(const Matrix& list) const {
    if (list.empty() || list.dtype() != Dtype::int64 || list.device() != network.device()) {
      fail<ShapeError>("evaluate_rows: needs int64 rows on {}, not {}", to_string(network.device()), describe(list));
    }
    return list;
  }

  CurvatureForm set_curvature(const Matrix& weights, const Matrix& list, CurvatureForm form) {
    point.reset();  // A failure must not leave a point that is half prepared.
    if (staged || form == CurvatureForm::stored || !pass_for(PassKind::gauss_newton, rows_in(list), 1).pass) {
      form = prepare_stages(weights, list, form);
      point.emplace().has_stages = true;
      return form;
    }
    // The gathered rows are cloned, because other calls reuse their memory.
    const Batch data = gather(list);
    point = {weights.clone(), list.clone(), list.empty() ? data : Batch{data.inputs.clone(), data.targets.clone()}};
    return CurvatureForm::matrix_free;
  }

  CurvatureForm prepare_stages(const Matrix& weights, const Matrix& list, CurvatureForm form) {
    std::unique_ptr<Curvature> taken = std::move(curvature);
    if (!taken) taken = std::make_unique<Curvature>(layers, network.parameters(), row_loss, inputs, targets);
    form = taken->prepare(weights, list, form);
    curvature = std::move(taken);
    return form;
  }

  CurvaturePoint& point_for(const Matrix& direction) {
    if (!point) fail<OptionError>("call set_curvature() before asking for a product");
    require_parameters(direction, "the direction");
    return *point;
  }

  Network network;
  Layers layers;
  LossOptions options;
  RowLoss row_loss;
  HeldRows inputs, targets;

  std::unique_ptr<StagedNetwork> staged;  // Null if fused passes compute the loss and the gradient.
  Evaluation staged_room;
  std::map<Index, Batch> samples;
  std::map<std::tuple<PassKind, Index, Index>, CachedPass> passes;
  std::optional<CurvaturePoint> point;
  std::unique_ptr<Curvature> curvature;
  std::optional<Jacobian> factored;
};

NetworkObjective::NetworkObjective(const Network& network, const Matrix& inputs, const Matrix& targets,
                                   const LossOptions& options) {
  check(network, inputs.rows(), options);
  const bool is_staged = network.takes_images() || options.counts_errors;
  state_ = std::make_unique<State>(network, options,
                                   hold(inputs, inputs.rows(), network.inputs(), network, is_staged, "the inputs"),
                                   targets, is_staged);
}

NetworkObjective::NetworkObjective(const Network& network, const CodedInputs& inputs, const Matrix& targets,
                                   const LossOptions& options) {
  const Matrix& values = inputs.values;
  check(network, values.rows(), options);
  std::optional<Coding> coding = coding_for(network, inputs);
  const Matrix there = hold(values, values.rows(), values.cols(), network, false, "the inputs").values();
  state_ =
      std::make_unique<State>(network, options, HeldRows(there, std::move(coding), network.device()), targets, false);
}

NetworkObjective::NetworkObjective(const Network& network, const RowSource& inputs, const Matrix& targets,
                                   const LossOptions& options, const InputOptions& input_options) {
  check(network, inputs.rows(), options);
  if (inputs.cols() != network.inputs()) {
    fail<ShapeError>("the inputs have {} columns but the network takes {}", inputs.cols(), network.inputs());
  }
  const bool has_pixels = network.input_shape().height * network.input_shape().width > 1;
  if (!has_pixels && (input_options.augmentation.shift != 0 || input_options.augmentation.flip)) {
    fail<OptionError>("shifts and flips are for networks that take images");
  }
  HeldRows held(inputs, network.input_shape(), network.parameters(), input_options);
  state_ = std::make_unique<State>(network, options, std::move(held), targets, true);
}

NetworkObjective::~NetworkObjective() = default;

Index NetworkObjective::rows() const { return state_->inputs.rows(); }
double NetworkObjective::l2() const { return state_->options.l2; }
bool NetworkObjective::can_be_recorded() const {
  return !state_->inputs.is_streamed() && !state_->targets.is_streamed();
}

void NetworkObjective::forget_samples() {
  state_->samples.clear();
  std::erase_if(state_->passes, [&](const auto& cached) { return std::get<1>(cached.first) != rows(); });
}

Evaluation NetworkObjective::evaluate(const Matrix& weights) { return state_->evaluate(weights); }
Matrix NetworkObjective::loss(const Matrix& weights) { return state_->loss(weights); }

Evaluation NetworkObjective::evaluate_rows(const Matrix& weights, const Matrix& rows) {
  return state_->run(PassKind::gradient, weights, state_->checked_list(rows));
}

Matrix NetworkObjective::loss_of_rows(const Matrix& weights, const Matrix& rows) {
  return state_->run(PassKind::loss, weights, state_->checked_list(rows)).loss;
}

CurvatureForm NetworkObjective::set_curvature(const Matrix& weights, const Matrix& rows, CurvatureForm form) {
  state_->require_parameters(weights, "the network's weights");
  if (!rows.empty()) state_->checked_list(rows);
  return state_->set_curvature(weights, rows, form);
}

Matrix NetworkObjective::gauss_newton(const Matrix& direction) {
  const State::CurvaturePoint& at = state_->point_for(direction);
  if (at.weights.empty()) return state_->curvature->product(direction);
  const Profiled profiled("gauss_newton", direction.dtype(), direction.device(), at.data.inputs.bytes());
  return state_->run_dense(PassKind::gauss_newton, at.weights, at.data, direction).gradient;
}

Matrix NetworkObjective::jacobian_product(const Matrix& direction) {
  State::CurvaturePoint& at = state_->point_for(direction);
  if (!at.has_stages) state_->prepare_stages(at.weights, at.list, CurvatureForm::matrix_free);
  at.has_stages = true;
  return state_->curvature->output_change(direction);
}

NetworkObjective::operator LeastSquaresObjective&() {
  require_dense_for_lm(state_->network);
  return *state_;
}

}  // namespace tandem
