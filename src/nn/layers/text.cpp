// Reads and writes the text that describes a network's layers.

#include <map>

#include "core/names.h"
#include "core/words.h"
#include "nn/layers.h"
#include "tandem/core/internal/numbers.h"

namespace tandem {
namespace {

using Kind = ImageLayer::Kind;

constexpr Names<Activation, 6> activation_names{"activation", {"linear", "sigmoid", "tanh", "relu", "silu", "gelu"}};
constexpr Names<Kind, 3> image_layer_names{"layer", {"conv", "maxpool", "avgpool"}};
constexpr Names<EmbedRun::Kind, 3> embed_run_names{"run", {"plain", "numbers", "category"}};
constexpr Names<Loss, 5> loss_names{"loss", {"squared", "cross_entropy", "huber", "binary_cross_entropy", "poisson"}};

// Kernels use an int to index the parameters, and to index the values of four images.
constexpr Index most_parameters = 2'000'000'000;
constexpr Index most_image_values = Index{1} << 28;
constexpr Index largest_extent = 1 << 15;
constexpr Index largest_embed_setting = 1024;

// A name, and what stands between the brackets after it.
struct LayerToken {
  std::string_view name;
  std::optional<std::string_view> arguments;
};

std::vector<LayerToken> tokens_of(std::string_view text) {
  std::vector<LayerToken> tokens;
  for (std::string_view rest = without_spaces(text); !rest.empty();) {
    LayerToken& token = tokens.emplace_back(rest.substr(0, rest.find_first_of(" \t\r\n(", 1)));
    rest = without_spaces(rest.substr(token.name.size()));
    if (const std::size_t close = rest.find(')'); rest.starts_with('(') && close != std::string_view::npos) {
      token.arguments = without_spaces(rest.substr(1, close - 1));
      rest = without_spaces(rest.substr(close + 1));
    }
  }
  return tokens;
}

Index whole_number(std::string_view digits, Index least, std::string_view what) {
  const Index number = parse_integer(digits).value_or(least - 1);
  if (number < least) {
    fail<OptionError>("{} must be a {}whole number, not '{}'", what, least > 0 ? "positive " : "", digits);
  }
  return number;
}

// Parses "3", or "3x5" for 3 high and 5 wide.
Extent extent_of(std::string_view text, Index least, std::string_view what) {
  const std::size_t cross = text.find('x');
  const Extent extent{whole_number(text.substr(0, cross), least, what),
                      whole_number(text.substr(cross + 1), least, what)};
  if (std::max(extent.y, extent.x) > largest_extent) fail<OptionError>("{} cannot be above {}", what, largest_extent);
  return extent;
}

std::string to_string(const Extent& extent) {
  return extent.y == extent.x ? std::to_string(extent.y) : fmt::format("{}x{}", extent.y, extent.x);
}

std::string text_of(const EmbedLayer& layer) {
  std::string runs;
  for (const EmbedRun& run : layer.runs) runs += fmt::format("{}={},", embed_run_names[run.kind], run.inputs);
  return fmt::format("embed({}waves={},mixes={},size={})", runs, layer.waves, layer.mixes, layer.size);
}

std::string text_of(const GaussianLayer& layer) { return fmt::format("gaussian({})", layer.units); }

std::string text_of(const DenseLayer& layer) { return fmt::format("dense({})", layer.units); }

std::string text_of(const ImageLayer& layer) {
  switch (layer.kind) {
    case Kind::conv:
      return fmt::format("conv({},kernel={},stride={},pad={})", layer.filters(), to_string(layer.kernel),
                         to_string(layer.stride), to_string(layer.pad));
    case Kind::maxpool:
    case Kind::avgpool: break;
  }
  return fmt::format("{}({})", image_layer_names[layer.kind], to_string(layer.kernel));
}

void read_convolution(std::string_view arguments, ImageLayer& layer) {
  const std::vector<std::string_view> parts = split_at(arguments, ',');
  layer.output.channels = whole_number(parts.front(), 1, "the number of filters");
  std::map<std::string_view, std::string_view> settings = {{"kernel", "3"}, {"stride", "1"}, {"pad", "0"}};
  for (const std::string_view part : std::span(parts).subspan(1)) {
    const std::vector<std::string_view> sides = split_at(part, '=');
    if (sides.size() != 2 || !settings.contains(sides[0])) {
      fail<OptionError>("conv takes kernel=N, stride=N and pad=N after its filters, not '{}'", part);
    }
    settings[sides[0]] = sides[1];
  }
  layer.kernel = extent_of(settings["kernel"], 1, "a kernel's size");
  layer.stride = extent_of(settings["stride"], 1, "a stride");
  if (settings["pad"] != "same") {
    layer.pad = extent_of(settings["pad"], 0, "the padding");
  } else if (layer.kernel.y % 2 == 1 && layer.kernel.x % 2 == 1) {
    layer.pad = {layer.kernel.y / 2, layer.kernel.x / 2};
  } else {
    fail<OptionError>("pad=same needs a kernel of odd size, not {}", to_string(layer.kernel));
  }
}

bool is_too_large(const ImageShape& shape, Index limit) {
  return static_cast<double>(shape.height) * static_cast<double>(shape.width) * static_cast<double>(shape.channels) >
         static_cast<double>(limit);
}

void require_room(Index parameters_before, Index units, double fan_in) {
  if (static_cast<double>(units) * (fan_in + 1) > static_cast<double>(most_parameters - parameters_before)) {
    fail<OptionError>("the network has more than {} parameters", most_parameters);
  }
}

ImageLayer image_layer_of(const LayerToken& token, const ImageShape& input, Activation activation,
                          const Layers& before) {
  if (!before.empty() && before.back().is<DenseLayer>())
    fail<OptionError>("{} cannot follow a dense layer", token.name);
  if (!token.arguments) {
    fail<OptionError>("{0} needs its size, as in {0}({1})", token.name,
                      token.name == "conv" ? "32,kernel=3,pad=1" : "2");
  }
  ImageLayer layer{
      image_layer_names.parse(token.name), input, input, {}, {}, {0, 0}, activation, parameter_count(before)};
  switch (layer.kind) {
    case Kind::conv: read_convolution(*token.arguments, layer); break;
    case Kind::maxpool:
    case Kind::avgpool: layer.kernel = layer.stride = extent_of(*token.arguments, 1, "a pooling window's size");
  }
  const Extent room{input.height + 2 * layer.pad.y - layer.kernel.y, input.width + 2 * layer.pad.x - layer.kernel.x};
  if (std::min(room.y, room.x) < 0) {
    fail<ShapeError>("the network shrinks the images to nothing: layer {}, {}, gets {}", before.size() + 1,
                     text_of(layer), tandem::to_string(input));
  }
  layer.output.height = room.y / layer.stride.y + 1;
  layer.output.width = room.x / layer.stride.x + 1;
  if (is_too_large({room.y + layer.kernel.y, room.x + layer.kernel.x, input.channels}, most_image_values) ||
      is_too_large(layer.output, most_image_values)) {
    fail<ShapeError>("{} has more than {} values for each image", text_of(layer), most_image_values);
  }
  require_room(layer.first_parameter, layer.filters(), static_cast<double>(layer.fan_in()));
  return layer;
}

DenseLayer dense_layer_of(const LayerToken& token, Index inputs, Activation activation, const Layers& before) {
  if (!token.arguments) fail<OptionError>("a dense layer needs its size, as in dense(64)");
  const Index units = whole_number(*token.arguments, 1, "the size of a dense layer");
  require_room(parameter_count(before), units, static_cast<double>(inputs));
  return {inputs, units, activation, parameter_count(before)};
}

EmbedLayer embed_layer_of(const LayerToken& token, const ImageShape& input) {
  EmbedLayer layer;
  std::map<std::string_view, Index*> settings = {
      {"waves", &layer.waves}, {"mixes", &layer.mixes}, {"size", &layer.size}};
  std::vector<std::pair<EmbedRun::Kind, Index>> runs;
  const std::string_view arguments = token.arguments.value_or("");
  for (const std::string_view part : arguments.empty() ? std::vector<std::string_view>() : split_at(arguments, ',')) {
    const std::vector<std::string_view> sides = split_at(part, '=');
    if (sides.size() != 2 ||
        (!settings.contains(sides[0]) && std::ranges::count(embed_run_names.words, sides[0]) == 0)) {
      fail<OptionError>(
          "embed takes runs of plain=N, numbers=N and category=N, and waves=N, mixes=N and size=N once each, not '{}'",
          part);
    }
    const Index number = whole_number(sides[1], 1, fmt::format("embed's {}", sides[0]));
    if (const auto setting = settings.extract(sides[0])) {
      if (number > largest_embed_setting)
        fail<OptionError>("embed's {} cannot be above {}", sides[0], largest_embed_setting);
      *setting.mapped() = number;
    } else {
      runs.emplace_back(embed_run_names.parse(sides[0]), number);
    }
  }
  if (runs.empty()) runs.emplace_back(EmbedRun::Kind::numbers, input.channels);
  double covered = 0;
  for (const auto& [kind, count] : runs) covered += static_cast<double>(count);
  if (covered != static_cast<double>(input.channels)) {
    fail<ShapeError>("embed's runs cover {} inputs, but the network takes {}", covered, input.channels);
  }
  for (const auto& [kind, count] : runs) layer.append(kind, count);
  require_room(layer.end_parameter(), 0, 0);
  return layer;
}

GaussianLayer gaussian_layer_of(const LayerToken& token, Index inputs) {
  if (!token.arguments) fail<OptionError>("gaussian needs its number of units, as in gaussian(64)");
  const Index units = whole_number(*token.arguments, 1, "the number of Gaussian units");
  require_room(inputs, units, static_cast<double>(inputs - 1));
  return {inputs, units};
}

bool is_activation(const LayerToken& token) {
  return std::ranges::count(activation_names.words, token.name) > 0 && !token.arguments;
}

bool is_image_layer(const LayerToken& token) { return std::ranges::count(image_layer_names.words, token.name) > 0; }

// A named network. Each block lists the filters of its 3 x 3 convolutions, and ends with a pooling.
struct Preset {
  std::string_view name;
  std::vector<std::vector<int>> blocks;
  bool is_vgg = true;  // A preset that is not VGG starts with a 5 x 5 kernel, and has no hidden dense layer.
};

const Preset* find_preset(const std::vector<LayerToken>& tokens) {
  static const std::vector<Preset> presets = {
      {"CNN_4layers", {{32}, {64}, {64}}, false},
      {"CNN_7layers", {{32, 32}, {64, 64}, {64, 128}}, false},
      {"VGG11", {{64}, {128}, {256, 256}, {512, 512}, {512, 512}}},
      {"VGG13", {{64, 64}, {128, 128}, {256, 256}, {512, 512}, {512, 512}}},
      {"VGG16", {{64, 64}, {128, 128}, {256, 256, 256}, {512, 512, 512}, {512, 512, 512}}},
      {"VGG19", {{64, 64}, {128, 128}, {256, 256, 256, 256}, {512, 512, 512, 512}, {512, 512, 512, 512}}},
  };
  const auto found = std::ranges::find_if(presets, [&](const Preset& preset) {
    return tokens.size() == 1 && equal_ignoring_case(preset.name, tokens[0].name);
  });
  return found == presets.end() ? nullptr : &*found;
}

}  // namespace

std::string_view to_string(Activation activation) { return activation_names[activation]; }
Activation parse_activation(std::string_view name) { return activation_names.parse(name); }
std::string_view to_string(Loss loss) { return loss_names[loss]; }
Loss parse_loss(std::string_view name) { return loss_names.parse(name); }

std::string to_string(const ImageShape& shape) {
  return fmt::format("{} x {} x {}", shape.height, shape.width, shape.channels);
}

bool takes_images(std::string_view text) {
  const std::vector<LayerToken> tokens = tokens_of(text);
  return find_preset(tokens) != nullptr || std::ranges::any_of(tokens, is_image_layer);
}

std::string expand_preset(std::string_view text, Index outputs) {
  const std::vector<LayerToken> tokens = tokens_of(text);
  const Preset* preset = find_preset(tokens);
  if (preset == nullptr) return std::string(text);
  std::string layers;
  for (const std::vector<int>& block : preset->blocks) {
    for (const int filters : block) {
      layers += fmt::format("conv({},kernel={},pad=same) relu ", filters, layers.empty() && !preset->is_vgg ? 5 : 3);
    }
    layers += "maxpool(2) ";
  }
  if (preset->is_vgg) layers += "dense(4096) relu dense(4096) relu ";
  return layers + fmt::format("dense({})", tokens[0].arguments.value_or(std::to_string(outputs)));
}

Layers parse_layers(std::string_view text, const ImageShape& input) {
  if (std::min({input.height, input.width, input.channels}) < 1 || is_too_large(input, most_parameters)) {
    fail<ShapeError>("a network cannot have {} inputs",
                     input.height == 1 && input.width == 1 ? std::to_string(input.channels) : to_string(input));
  }
  const std::string expanded = expand_preset(text, 10);
  const std::vector<LayerToken> tokens = tokens_of(expanded);
  Layers layers;
  ImageShape shape = input;
  for (std::size_t next = 0; next < tokens.size();) {
    const LayerToken& token = tokens[next++];
    const auto read_activation = [&] {
      return next < tokens.size() && is_activation(tokens[next]) ? parse_activation(tokens[next++].name)
                                                                 : Activation::linear;
    };
    if (token.name == "dense") {
      layers.emplace_back(dense_layer_of(token, shape.size(), read_activation(), layers));
      shape = {1, 1, layers.back().outputs()};
    } else if (is_image_layer(token)) {
      const ImageLayer layer = image_layer_of(token, shape, read_activation(), layers);
      layers.emplace_back(layer);
      shape = layer.output;
    } else if (token.name == "embed" || token.name == "gaussian") {
      if (!layers.empty()) fail<OptionError>("{} must be a network's first layer", token.name);
      if (next == tokens.size() || tokens[next].name != "dense")
        fail<OptionError>("a dense layer must follow {}", token.name);
      if (input.height * input.width > 1) {
        fail<OptionError>("{} is for the columns of a table, not for images of {}", token.name, to_string(input));
      }
      layers.push_back(token.name == "embed" ? Layer(embed_layer_of(token, shape))
                                             : Layer(gaussian_layer_of(token, shape.size())));
      shape = {1, 1, layers.back().outputs()};
    } else if (is_activation(token)) {
      fail<OptionError>("'{}' must follow a dense layer, a convolution or a pooling", token.name);
    } else {
      fail<OptionError>(
          "unknown layer '{}'; choose dense(N), embed, gaussian(N), conv(N), maxpool(N), avgpool(N), linear, sigmoid, "
          "tanh, relu, silu or gelu, or one of the presets CNN_4layers, CNN_7layers, VGG11, VGG13, VGG16 and VGG19 "
          "alone",
          token.name);
    }
  }
  if (parameter_count(layers) == 0) {
    fail<OptionError>("a network needs a layer with weights, as in \"dense(64) tanh dense(1)\"");
  }
  return layers;
}

std::string to_string(const Layers& layers) {
  std::string text;
  for (const Layer& layer : layers) {
    text += fmt::format("{}{}", text.empty() ? "" : " ", layer.visit([](const auto& known) { return text_of(known); }));
    if (layer.activation() != Activation::linear) text += fmt::format(" {}", to_string(layer.activation()));
  }
  return text;
}

}  // namespace tandem
