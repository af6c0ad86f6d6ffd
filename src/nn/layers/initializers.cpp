#include <cmath>

#include "core/names.h"
#include "core/random.h"
#include "nn/layers.h"

namespace tandem {
namespace {

constexpr Names<Initializer, 4> initializer_names{"initialiser", {"normal", "range", "consistent", "nguyen_widrow"}};

// The layers that have units. For initialisation, a convolution is a dense layer on one patch.
std::vector<DenseLayer> weighted_layers(const Layers& all) {
  std::vector<DenseLayer> layers;
  for (const Layer& any : all) {
    any.visit([](const EmbedLayer&) {}, [](const GaussianLayer&) {},
              [&](const ImageLayer& layer) {
                if (layer.filters() == 0) return;
                layers.push_back({layer.fan_in(), layer.filters(), layer.activation, layer.first_parameter});
              },
              [&](const DenseLayer& layer) { layers.push_back(layer); });
  }
  return layers;
}

// The waves start slow, so that the network starts smooth. A category's vector has about the length of a number.
std::vector<double> normal_embedding(const EmbedLayer& layer, Random& random) {
  std::vector<double> values;
  const auto add_normal = [&](Index count, double deviation) {
    for (Index i = 0; i < count; ++i) values.push_back(deviation * random.normal());
  };
  for (const EmbedRun& run : layer.runs) {
    switch (run.kind) {
      case EmbedRun::Kind::plain: break;
      case EmbedRun::Kind::category: add_normal(run.parameters, 1 / std::sqrt(layer.size)); break;
      case EmbedRun::Kind::numbers:
        for (Index number = 0; number < run.inputs; ++number) {
          add_normal(layer.waves, 0.1);
          for (Index wave = 0; wave < layer.waves; ++wave) values.push_back(random.uniform());
          add_normal(layer.mixes * layer.waves, 1 / std::sqrt(layer.waves));
        }
    }
  }
  return values;
}

// On standardised inputs, a typical row then gives a unit the value 1 / e.
std::vector<double> normal_gaussians(const GaussianLayer& layer, Random& random) {
  std::vector<double> values(layer.end_parameter(), 1 / std::sqrt(layer.inputs));
  std::generate(values.begin() + layer.first_centre(), values.end(), [&] { return random.normal(); });
  return values;
}

// The index of a unit's weight for an input. The bias counts as the last input.
Index parameter_of(const DenseLayer& layer, Index unit, Index input) {
  return input < layer.inputs ? layer.first_parameter + unit * layer.inputs + input : layer.first_bias() + unit;
}

// Rescales each unit's weights as Nguyen and Widrow (1990) do.
void set_lengths(const std::vector<DenseLayer>& layers, std::vector<double>& values) {
  Index hidden = -layers.back().units;
  for (const DenseLayer& layer : layers) hidden += layer.units;
  const double length = 0.7 * std::pow(std::max<Index>(1, hidden), 1 / static_cast<double>(layers[0].inputs));
  for (const DenseLayer& layer : layers) {
    for (Index unit = 0; unit < layer.units; ++unit) {
      double squares = 0;
      for (Index i = 0; i <= layer.inputs; ++i) squares += std::pow(values[parameter_of(layer, unit, i)], 2);
      for (Index i = 0; i <= layer.inputs; ++i) values[parameter_of(layer, unit, i)] *= length / std::sqrt(squares);
    }
  }
}

// The variance of a layer's normal weights, times its inputs.
double variance_gain(Activation activation, bool has_image_layers) {
  switch (activation) {
    case Activation::relu:
    case Activation::silu:
    case Activation::gelu: return 2;
    case Activation::linear: return has_image_layers ? 2 : 1;
    case Activation::sigmoid:
    case Activation::tanh: break;
  }
  return 1;
}

}  // namespace

std::string_view to_string(Initializer initializer) { return initializer_names[initializer]; }
Initializer parse_initializer(std::string_view name) { return initializer_names.parse(name); }

void initialize_parameters(const Layers& all, const Matrix& parameters, std::uint64_t seed, Initializer initializer,
                           double low, double high) {
  const std::vector<DenseLayer> layers = weighted_layers(all);
  Random random(seed);
  if (initializer == Initializer::normal) {
    if (low != -1 || high != 1)
      fail<OptionError>("low and high are for the initialisers range, consistent and nguyen_widrow");
    const std::vector<double> embedding =
        all.front().visit([&](const EmbedLayer& layer) { return normal_embedding(layer, random); },
                          [&](const GaussianLayer& layer) { return normal_gaussians(layer, random); },
                          [](const auto&) { return std::vector<double>(); });
    auto layer = layers.begin();
    return parameters.generate([&](Index, Index parameter) {
      if (parameter < std::ssize(embedding)) return embedding[parameter];
      if (parameter == layer->end_parameter()) ++layer;
      if (parameter >= layer->first_bias()) return 0.0;
      const double gain = variance_gain(layer->activation, all.front().is<ImageLayer>());
      return random.normal() * std::sqrt(gain / static_cast<double>(layer->inputs));
    });
  }
  if (!(low < high) || std::isinf(high - low))
    fail<OptionError>("there are no numbers to draw from {:g} to {:g}", low, high);
  auto state = static_cast<std::uint32_t>(1000 + seed);
  const auto draw = [&] {
    state = 1103515245 * state + 12345;
    return low + (high - low) * (initializer == Initializer::consistent ? state / (0x1p32 - 1) : random.uniform());
  };
  std::vector<double> values(parameters.cols());
  std::generate_n(values.begin(), layers.front().first_parameter, draw);  // The embedding's.
  for (const DenseLayer& layer : layers) {
    for (Index input = 0; input <= layer.inputs; ++input) {
      for (Index unit = 0; unit < layer.units; ++unit) values[parameter_of(layer, unit, input)] = draw();
    }
  }
  if (initializer == Initializer::nguyen_widrow) set_lengths(layers, values);
  parameters.copy_from(Matrix(1, parameters.cols(), values).to(parameters.dtype()));
}

}  // namespace tandem
