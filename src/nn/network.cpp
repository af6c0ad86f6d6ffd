#include "tandem/nn/network.h"

#include <cmath>

#include "core/dispatch.h"
#include "core/random.h"
#include "device/profiled.h"
#include "device/state.h"
#include "nn/description.h"
#include "nn/held_rows.h"
#include "nn/pass.h"

namespace tandem {
namespace {

void forward_in_stages(const Network& network, const Matrix& inputs, const Matrix& outputs) {
  StagedNetwork staged(network);
  const HeldRows held(inputs, network);
  staged.take_weights(network.parameters(), false);
  staged.for_each_chunk(staged.schedule(inputs.rows()), true, [&](const Chunk& chunk) {
    held.load({}, chunk, chunk.values.front().values);
    staged.forward(chunk.values);
    outputs.copy_from(chunk.values.back().values, {0, chunk.rows(), chunk.begin});
  });
}

void forward(const Network& network, const Matrix& inputs, const Matrix& outputs) {
  if (inputs.empty()) return;
  const Profiled profiled("network_outputs", network.dtype(), network.device(), inputs.bytes() + outputs.bytes());
  if (!network.image_layers().empty()) {
    forward_in_stages(network, inputs, outputs);
    return;
  }
  const PassShape shape{network.layers(), Product::outputs, Loss::squared,
                        inputs.rows(),    network.dtype(),  network.device()};
  network_backend(network.device())
      .make_pass(shape)
      ->run({.weights = network.parameters(), .inputs = inputs, .outputs = outputs});
}

}  // namespace

Network::Network(std::string_view text, Index inputs, Dtype dtype, const Device& device)
    : Network(text, ImageShape{1, 1, inputs}, dtype, device) {}

Network::Network(std::string_view text, const ImageShape& input, Dtype dtype, const Device& device)
    : input_shape_(input) {
  const Layers layers = parse_layers(text, input);
  require_real(dtype, "Network");
  image_layers_ = layers.image;
  layers_ = layers.dense;
  parameters_ = Matrix(1, layers.parameters(), dtype, device, "the network's parameters");
  initialize(0);
}

void Network::initialize(std::uint64_t seed) const {
  // To its start weights, a convolution is a dense layer on one patch.
  std::vector<DenseLayer> layers;
  for (const ImageLayer& layer : image_layers_) {
    if (layer.filters() > 0) {
      layers.push_back({layer.fan_in(), layer.filters(), layer.activation, layer.first_parameter});
    }
  }
  layers.insert(layers.end(), layers_.begin(), layers_.end());

  Random random(seed);
  auto layer = layers.begin();
  parameters_.generate([&](Index, Index parameter) {
    if (parameter == layer->end_parameter()) ++layer;
    if (parameter >= layer->first_bias()) return 0.0;
    const bool is_doubled =
        layer->activation == Activation::relu || (layer->activation == Activation::linear && !image_layers_.empty());
    return random.normal() * std::sqrt((is_doubled ? 2 : 1) / static_cast<double>(layer->inputs));
  });
}

Network Network::to(const Device& device, Dtype dtype) const {
  require_real(dtype, "Network");
  Network copy = *this;
  copy.parameters_ = Matrix(1, parameters_.cols(), dtype, device, "the network's parameters");
  copy.parameters_.copy_from(parameters_.to(Device()).to(dtype));
  return copy;
}

Matrix Network::operator()(const Matrix& inputs) const {
  if (inputs.cols() != this->inputs()) {
    fail<ShapeError>("the inputs have {} columns but the network takes {}", inputs.cols(), this->inputs());
  }
  if (inputs.dtype() != dtype()) {
    fail<DtypeError>("the inputs are {} but the network is {}", to_string(inputs.dtype()), to_string(dtype()));
  }
  Matrix result = inputs.create(inputs.rows(), outputs());
  if (inputs.device() == device() || !image_layers_.empty()) {
    forward(*this, inputs, result);
    return result;
  }
  const std::size_t block_bytes = std::min<std::size_t>(256 << 20, device().largest_allocation() / 4);
  const Index block =
      std::max<Index>(1, static_cast<Index>(block_bytes / size_of(dtype())) / (inputs.cols() + outputs()));
  for (Index begin = 0; begin < inputs.rows(); begin += block) {
    const Matrix rows = inputs.slice(begin, std::min(begin + block, inputs.rows())).to(device());
    const Matrix found = rows.create(rows.rows(), outputs());
    forward(*this, rows, found);
    result.copy_from(found, {.at = begin});
  }
  return result;
}

}  // namespace tandem
