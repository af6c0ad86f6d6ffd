// The derivatives of each output of a dense network, by its weights or by its inputs.

#include "nn/jacobian.h"

#include <cmath>

#include "device/profiled.h"
#include "matrix/access.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

// Calls take(output) with that output's deltas in the chunk's changes.
void pull_each_output(const StagedNetwork& network, const Chunk& chunk, Turn turn,
                      const std::function<void(Index)>& take) {
  network.forward(chunk.values);
  turn.activation = network.stages().back().activation;
  turn.rows = chunk.rows();
  for (Index output = 0; output < chunk.spare.cols(); ++output) {
    turn.key = static_cast<int>(output);
    network.backend().turn(turn, chunk.values.back().values, chunk.targets, chunk.changes.back(), {}, true);
    network.pull(chunk.values, chunk.changes);
    take(output);
  }
}

}  // namespace

void fill_factor(StagedNetwork& network, const Matrix& weights, const HeldRows& inputs, const HeldRows& targets,
                 const RowLoss& loss, Index first, const Matrix& block) {
  const Profiled profiled("jacobian", block.dtype(), block.device(), block.bytes());
  const Index outputs = network.stages().back().output.size();
  const Turn turn{.ending = Ending::factor, .loss = loss, .scale = 1 / std::sqrt(static_cast<double>(inputs.rows()))};
  network.take_weights(weights, true);
  network.for_each_chunk(network.schedule(block.rows() / outputs), true, [&](const Chunk& chunk) {
    const Chunk in_data{.begin = first + chunk.begin, .end = first + chunk.end};
    inputs.load({}, in_data, chunk.values.front().values);
    if (loss.curves_by_targets()) targets.load({}, in_data, chunk.targets);
    pull_each_output(network, chunk, turn, [&](Index output) {
      for (std::size_t i = 0; i < network.stages().size(); ++i) {
        const Index start = (chunk.begin * outputs + output) * block.cols() + network.stages()[i].first_parameter;
        network.backend().spread_rows(chunk.values[i].values, chunk.changes[i + 1], chunk.rows(),
                                      window(block, start, 1, block.size() - start), outputs * block.cols());
      }
    });
  });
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
  staged.take_weights(parameters_, true);
  staged.for_each_chunk(staged.schedule(inputs.rows()), true, [&](const Chunk& chunk) {
    held.load({}, chunk, chunk.values.front().values);
    pull_each_output(staged, chunk, {.ending = Ending::select}, [&](Index output) {
      slopes[output].copy_from(chunk.changes[1] * first_weights, {0, chunk.rows(), chunk.begin});
    });
  });
  return slopes;
}

}  // namespace tandem
