// Networks as text.

#include "nn/description.h"

#include <charconv>

#include "core/names.h"
#include "tandem/nn/objective.h"

namespace tandem {
namespace {

constexpr Names<Activation, 4> activation_names{"activation", {"linear", "sigmoid", "tanh", "relu"}};
constexpr Names<Loss, 2> loss_names{"loss", {"squared", "cross_entropy"}};
constexpr std::string_view spaces = " \t\r\n";

// Kernels number the parameters with an int.
constexpr Index most_parameters = 2'000'000'000;

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(spaces)));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

// Takes "(64)" from the front of `rest`.
Index take_units(std::string_view& rest) {
  const std::size_t close = rest.find(')');
  if (!rest.starts_with('(') || close == std::string_view::npos)
    fail<OptionError>("a dense layer needs its size, as in dense(64)");
  const std::string_view digits = trimmed(rest.substr(1, close - 1));
  Index units = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), units);
  if (error != std::errc{} || end != digits.end() || units < 1) {
    fail<OptionError>("the size of a dense layer must be a positive whole number, not '{}'", digits);
  }
  rest = trimmed(rest.substr(close + 1));
  return units;
}

}  // namespace

std::string_view to_string(Activation activation) { return activation_names[activation]; }
Activation parse_activation(std::string_view name) { return activation_names.parse(name); }
std::string_view to_string(Loss loss) { return loss_names[loss]; }
Loss parse_loss(std::string_view name) { return loss_names.parse(name); }

std::vector<DenseLayer> parse_layers(std::string_view text, Index inputs) {
  if (inputs < 1 || inputs > most_parameters) fail<ShapeError>("a network cannot have {} inputs", inputs);
  std::vector<DenseLayer> layers;
  bool may_activate = false;
  for (std::string_view rest = trimmed(text); !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find_first_of(" \t\r\n(", 1));
    rest = trimmed(rest.substr(word.size()));
    if (word == "dense") {
      const DenseLayer layer{inputs, take_units(rest), Activation::linear,
                             layers.empty() ? 0 : layers.back().end_parameter()};
      if (layer.units > (most_parameters - layer.first_parameter) / (inputs + 1)) {
        fail<OptionError>("the network has more than {} parameters", most_parameters);
      }
      layers.push_back(layer);
      inputs = layer.units;
    } else if (std::ranges::count(activation_names.words, word) == 0) {
      fail<OptionError>("unknown layer '{}'; choose dense(N), linear, sigmoid, tanh or relu", word);
    } else if (may_activate) {
      layers.back().activation = parse_activation(word);
    } else {
      fail<OptionError>("'{}' must follow a dense layer", word);
    }
    may_activate = word == "dense";
  }
  if (layers.empty()) fail<OptionError>("a network needs a layer, as in \"dense(64) tanh dense(1)\"");
  return layers;
}

Index count_parameters(std::string_view text, Index inputs) {
  return parse_layers(text, inputs).back().end_parameter();
}

std::string to_string(const Network& network) {
  std::string text;
  for (const DenseLayer& layer : network.layers()) {
    text += fmt::format("{}dense({})", text.empty() ? "" : " ", layer.units);
    if (layer.activation != Activation::linear) text += fmt::format(" {}", to_string(layer.activation));
  }
  return text;
}

}  // namespace tandem
