#include "nn/curvature/jacobian.h"

#include <cmath>

#include "device/device.h"
#include "device/profiled.h"
#include "matrix/matrix.h"
#include "tandem/matrix/operations.h"

namespace tandem {

Jacobian::Jacobian(const Layers& layers, const Matrix& like, const RowLoss& loss, const HeldRows& inputs,
                   const HeldRows& targets)
    : network_(layers, like, loss), inputs_(inputs), targets_(targets) {
  for (const DenseLayer& layer : dense_layers(layers)) {
    const Index deltas = features_ + round_up(layer.inputs + 1, 2);
    layers_.push_back({features_, layer.inputs + 1, deltas, layer.units, layer.first_parameter});
    features_ = deltas + network_.outputs() * layers_.back().deltas_stride();
    for (const LayerFeatures& earlier : layers_) pairs_.push_back({layers_.back(), earlier, network_.outputs()});
  }
  for (std::size_t i = 0; i < network_.stages().size(); ++i) {
    if (network_.stages()[i].has_weights()) stages_.push_back(i);
  }
  features_ = round_up(features_, 8) + 4;  // Neighbouring rows then fall in different banks of a GPU's cache.
}

void Jacobian::vjp_of_rows(Index first, Index rows, const std::function<void(const StageChunk&, Index)>& take) {
  const double scale = 1 / std::sqrt(static_cast<double>(inputs_.rows()));
  network_.for_each_chunk(network_.schedule(rows), true, [&](const StageChunk& chunk) {
    const StageChunk in_data{.begin = first + chunk.begin, .end = first + chunk.end};
    inputs_.load({}, in_data, chunk.values.front().values);
    if (network_.loss().hessian_needs_targets()) targets_.load({}, in_data, chunk.targets);
    network_.vjp_of_each_output(chunk, HeadKind::hessian_root, scale, [&](Index output) { take(chunk, output); });
  });
}

void Jacobian::fill_factor(const Matrix& weights, Index first, const Matrix& block) {
  const Profiled profiled("jacobian", block.dtype(), block.device(), block.bytes());
  const Index outputs = network_.outputs();
  network_.set_weights(weights, true);
  vjp_of_rows(first, block.rows() / outputs, [&](const StageChunk& chunk, Index output) {
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      const Index start = (chunk.begin * outputs + output) * block.cols() + layers_[i].first_parameter;
      network_.backend().per_row_gradients(chunk.values[stages_[i]].values, chunk.changes[stages_[i] + 1], chunk.rows(),
                                           window(block, start, 1, block.size() - start), outputs * block.cols());
    }
  });
}

void Jacobian::fill_features(Index first, Index rows, const Matrix& features) {
  fill(features.slice(rows, features.rows()), 0);
  vjp_of_rows(first, rows, [&](const StageChunk& chunk, Index output) {
    // For a layer without inputs, per_row_gradients() is a strided copy of the deltas.
    const auto place = [&](const Matrix& values, Index column) {
      const Index start = chunk.begin * features_ + column;
      network_.backend().per_row_gradients(window(values, 0, values.rows(), 0), values, chunk.rows(),
                                           window(features, start, 1, features.size() - start), features_);
    };
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      if (output == 0) place(chunk.values[stages_[i]].values, layers_[i].inputs_column);
      place(chunk.changes[stages_[i] + 1], layers_[i].deltas_column + output * layers_[i].deltas_stride());
    }
  });
}

bool Jacobian::fill_gram(const Matrix& weights, const Matrix& gram, const ShouldContinue& should_continue) {
  const Device& device = gram.device();
  const Index room = work_space_values(device, gram.dtype(), 16);
  const Index block_values = std::min<Index>(room, device.is_cpu() ? 1 << 23 : 1 << 25);
  const Index block_rows = block_values / features_ / feature_rows_unit * feature_rows_unit;
  Index work = 0;
  for (const LayerPair& pair : pairs_) {
    const Index sums = round_up(pair.delta_pairs(2), 32) * round_up(pair.input_pairs(2), 32);
    if (sums > room || pair.input_pairs(2) > 1 << 28) return false;
    work += sums;
  }
  if (block_rows == 0 || work > network_.outputs() * gram.size() / 2) return false;

  const Profiled profiled("gram_by_pairs", gram.dtype(), device, inputs_.values().bytes() + gram.bytes());
  const Matrix block(std::min(block_rows, round_up(inputs_.rows(), feature_rows_unit)) + 1, features_, gram.dtype(),
                     device, "a block of inputs and deltas");
  fill(block, 1);
  fill(gram, 0);
  network_.set_weights(weights, true);
  const auto is_cancelled = [&] { return should_continue && !should_continue(); };
  for (Index first = 0; first < inputs_.rows() && !is_cancelled(); first += block_rows) {
    const Index rows = std::min(block_rows, inputs_.rows() - first);
    const Matrix features = block.slice(0, round_up(rows, feature_rows_unit));
    fill_features(first, rows, features);
    for (const LayerPair& pair : pairs_) {
      if (is_cancelled()) break;
      const Index pair_room = std::min(room, block_values);
      device.is_cpu() ? add_layer_pair_on_cpu(pair, features, pair_room, gram, should_continue)
                      : add_layer_pair_on_gpu(pair, features, pair_room, gram);
    }
  }
  return true;
}

}  // namespace tandem
