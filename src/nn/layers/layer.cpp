#include "nn/layers.h"

namespace tandem {

Index EmbedLayer::outputs_per_item(EmbedRun::Kind kind) const {
  switch (kind) {
    case EmbedRun::Kind::numbers: return 1 + mixes;
    case EmbedRun::Kind::category: return size;
    case EmbedRun::Kind::plain: break;
  }
  return 1;
}

Index EmbedLayer::parameters_per_input(EmbedRun::Kind kind) const {
  switch (kind) {
    case EmbedRun::Kind::numbers: return (2 + mixes) * waves;
    case EmbedRun::Kind::category: return size;
    case EmbedRun::Kind::plain: break;
  }
  return 0;
}

void EmbedLayer::append(EmbedRun::Kind kind, Index count) {
  const Index items = kind == EmbedRun::Kind::category ? 1 : count;
  runs.push_back({kind, count, items * outputs_per_item(kind), count * parameters_per_input(kind), inputs(), outputs(),
                  end_parameter()});
}

Index Layer::outputs() const {
  return visit(
      [](const EmbedLayer& layer) { return layer.outputs(); }, [](const GaussianLayer& layer) { return layer.units; },
      [](const ImageLayer& layer) { return layer.output.size(); }, [](const DenseLayer& layer) { return layer.units; });
}

Activation Layer::activation() const {
  return visit([](const EmbedLayer&) { return Activation::linear; },
               [](const GaussianLayer&) { return Activation::linear; },
               [](const ImageLayer& layer) { return layer.activation; },
               [](const DenseLayer& layer) { return layer.activation; });
}

Index Layer::first_parameter() const {
  return visit([](const EmbedLayer&) { return Index{0}; }, [](const GaussianLayer&) { return Index{0}; },
               [](const ImageLayer& layer) { return layer.first_parameter; },
               [](const DenseLayer& layer) { return layer.first_parameter; });
}

Index Layer::end_parameter() const {
  return visit([](const auto& layer) { return layer.end_parameter(); });
}

Index Layer::multiply_adds() const {
  return visit(
      [](const EmbedLayer& layer) {
        Index count = 0;
        for (const EmbedRun& run : layer.runs) {
          count += run.kind == EmbedRun::Kind::category ? run.outputs : run.parameters;
        }
        return count;
      },
      [](const GaussianLayer& layer) { return 2 * layer.units * layer.inputs; },
      [](const ImageLayer& layer) { return layer.filters() > 0 ? layer.output.size() * layer.fan_in() : 0; },
      [](const DenseLayer& layer) { return layer.units * layer.inputs; });
}

std::vector<DenseLayer> dense_layers(const std::vector<Layer>& layers) {
  std::vector<DenseLayer> dense;
  for (const Layer& layer : layers) {
    if (const auto* found = layer.get_if<DenseLayer>()) dense.push_back(*found);
  }
  return dense;
}

Index parameter_count(const Layers& layers) { return layers.empty() ? 0 : layers.back().end_parameter(); }

double multiply_adds(const Layers& layers) {
  double count = 0;
  for (const Layer& layer : layers) {
    count += static_cast<double>(layer.multiply_adds() + (layer.is<DenseLayer>() ? layer.outputs() : 0));
  }
  return count;
}

bool is_gated(Activation activation) {
  switch (activation) {
    case Activation::silu:
    case Activation::gelu: return true;
    case Activation::linear:
    case Activation::sigmoid:
    case Activation::tanh:
    case Activation::relu: break;
  }
  return false;
}

ImageLayer as_convolution(const DenseLayer& layer) {
  const ImageShape input{1, 1, layer.inputs}, output{1, 1, layer.units};
  return {ImageLayer::Kind::conv, input, output, {}, {}, {0, 0}, layer.activation, layer.first_parameter};
}

}  // namespace tandem
