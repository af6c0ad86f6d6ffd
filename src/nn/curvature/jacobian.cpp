// The derivatives of each output of a dense network, by its weights or by its inputs.

#include "nn/curvature/jacobian.h"

#include <cmath>

#include "device/profiled.h"
#include "matrix/access.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// Calls take(output) with that output's deltas in the chunk's changes.
void vjp_of_each_output(const StagedNetwork& network, const StageChunk& chunk, Head head,
                        const std::function<void(Index)>& take) {
  network.forward(chunk.values);
  head.activation = network.stages().back().activation;
  head.rows = chunk.rows();
  for (Index output = 0; output < chunk.spare.cols(); ++output) {
    head.output = static_cast<int>(output);
    network.backend().apply_head(head, chunk.values.back().values, chunk.targets, chunk.changes.back(), {}, true);
    network.vjp(chunk.values, chunk.changes);
    take(output);
  }
}

}  // namespace

Jacobian::Jacobian(const Network& network, const HeldRows& inputs, const HeldRows& targets, const RowLoss& loss)
    : network_(network, loss), inputs_(inputs), targets_(targets), loss_(loss), outputs_(network.outputs()) {
  for (const DenseLayer& layer : network.layers()) {
    const Index deltas = features_ + round_up(layer.inputs + 1, 2);
    layers_.push_back({features_, layer.inputs + 1, deltas, layer.units, layer.first_parameter});
    features_ = deltas + outputs_ * layers_.back().deltas_stride();
    for (const LayerFeatures& earlier : layers_) pairs_.push_back({layers_.back(), earlier, outputs_});
  }
  features_ = round_up(features_, 8) + 4;  // Neighbouring rows then fall in different banks of a GPU's cache.
}

void Jacobian::vjp_of_rows(Index first, Index rows, const std::function<void(const StageChunk&, Index)>& take) {
  const Head head{
      .kind = HeadKind::hessian_root, .loss = loss_, .scale = 1 / std::sqrt(static_cast<double>(inputs_.rows()))};
  network_.for_each_chunk(network_.schedule(rows), true, [&](const StageChunk& chunk) {
    const StageChunk in_data{.begin = first + chunk.begin, .end = first + chunk.end};
    inputs_.load({}, in_data, chunk.values.front().values);
    if (loss_.hessian_needs_targets()) targets_.load({}, in_data, chunk.targets);
    vjp_of_each_output(network_, chunk, head, [&](Index output) { take(chunk, output); });
  });
}

void Jacobian::fill_factor(const Matrix& weights, Index first, const Matrix& block) {
  const Profiled profiled("jacobian", block.dtype(), block.device(), block.bytes());
  network_.set_weights(weights, true);
  vjp_of_rows(first, block.rows() / outputs_, [&](const StageChunk& chunk, Index output) {
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      const Index start = (chunk.begin * outputs_ + output) * block.cols() + layers_[i].first_parameter;
      network_.backend().per_row_gradients(chunk.values[i].values, chunk.changes[i + 1], chunk.rows(),
                                           window(block, start, 1, block.size() - start), outputs_ * block.cols());
    }
  });
}

void Jacobian::fill_features(Index first, Index rows, const Matrix& features) {
  fill(features.slice(rows, features.rows()), 0);
  vjp_of_rows(first, rows, [&](const StageChunk& chunk, Index output) {
    // Spreading for a layer without inputs only copies.
    const auto place = [&](const Matrix& values, Index column) {
      const Index start = chunk.begin * features_ + column;
      network_.backend().per_row_gradients(window(values, 0, values.rows(), 0), values, chunk.rows(),
                                           window(features, start, 1, features.size() - start), features_);
    };
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      if (output == 0) place(chunk.values[i].values, layers_[i].inputs_column);
      place(chunk.changes[i + 1], layers_[i].deltas_column + output * layers_[i].deltas_stride());
    }
  });
}

bool Jacobian::fill_gram(const Matrix& weights, const Matrix& gram, const GoesOn& goes_on) {
  const Device& device = gram.device();
  const std::size_t bytes = std::min(device.memory_limit() / 16, device.info().largest_allocation_bytes);
  const auto room = static_cast<Index>(bytes / size_of(gram.dtype()));
  const Index block_values = std::min<Index>(room, device.is_cpu() ? 1 << 23 : 1 << 25);
  const Index block_rows = block_values / features_ / feature_rows_unit * feature_rows_unit;
  Index work = 0;
  for (const LayerPair& pair : pairs_) {
    const Index sums = round_up(pair.delta_pairs(2), 32) * round_up(pair.input_pairs(2), 32);
    if (sums > room || pair.input_pairs(2) > 1 << 28) return false;
    work += sums;
  }
  if (block_rows == 0 || work > outputs_ * gram.size() / 2) return false;

  const Profiled profiled("gram_by_pairs", gram.dtype(), device, inputs_.values().bytes() + gram.bytes());
  const Matrix block(std::min(block_rows, round_up(inputs_.rows(), feature_rows_unit)) + 1, features_, gram.dtype(),
                     device, "a block of inputs and deltas");
  fill(block, 1);
  fill(gram, 0);
  network_.set_weights(weights, true);
  for (Index first = 0; first < inputs_.rows() && goes_on(); first += block_rows) {
    const Index rows = std::min(block_rows, inputs_.rows() - first);
    const Matrix features = block.slice(0, round_up(rows, feature_rows_unit));
    fill_features(first, rows, features);
    for (const LayerPair& pair : pairs_) {
      if (!goes_on()) break;
      const Index pair_room = std::min(room, block_values);
      device.is_cpu() ? add_layer_pair_on_cpu(pair, features, pair_room, gram, goes_on)
                      : add_layer_pair_on_gpu(pair, features, pair_room, gram);
    }
  }
  return true;
}

std::vector<Matrix> Network::derivatives(const Matrix& inputs) const {
  if (!image_layers_.empty()) fail<OptionError>("derivatives by the inputs are for dense networks");
  require_like(inputs, inputs.rows(), this->inputs(), Matrix(0, 0, dtype(), inputs.device()), "the inputs");
  std::vector<Matrix> slopes(outputs());
  std::ranges::generate(slopes, [&] { return inputs.create(); });
  if (inputs.empty()) return slopes;

  StagedNetwork staged(*this);
  const HeldRows held(inputs, *this);
  const Matrix first_weights = window(parameters_, 0, layers_[0].units, layers_[0].inputs);
  staged.set_weights(parameters_, true);
  staged.for_each_chunk(staged.schedule(inputs.rows()), true, [&](const StageChunk& chunk) {
    held.load({}, chunk, chunk.values.front().values);
    vjp_of_each_output(staged, chunk, {.kind = HeadKind::output}, [&](Index output) {
      slopes[output].copy_from(chunk.changes[1] * first_weights, {0, chunk.rows(), chunk.begin});
    });
  });
  return slopes;
}

}  // namespace tandem
