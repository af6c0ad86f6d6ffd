// A dense model as one of Encog's networks. Encog has no scaling, so the model's is folded into the outer layers.

#include "model/store/encog.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "core/fail.h"
#include "io/formats/safetensors.h"
#include "model/export.h"
#include "nn/network.h"
#include "tandem/model/internal/scaling.h"

namespace tandem {
namespace {

struct EncogLayer {
  Index inputs = 0, units = 0;
  std::string_view activation;
  std::vector<double> rows;  // Each unit's weights, and then its bias.

  std::span<double> row(Index unit) { return std::span(rows).subspan(unit * (inputs + 1), inputs + 1); }
};

std::vector<EncogLayer> layers_of(const Network& network) {
  const std::vector<double> parameters = network.parameters().to_vector<double>();
  std::vector<EncogLayer> layers;
  for (const DenseLayer& dense : dense_layers(network.layers())) {
    EncogLayer& layer = layers.emplace_back(EncogLayer{dense.inputs, dense.units, encog_name(dense.activation)});
    for (Index unit = 0; unit < dense.units; ++unit) {
      std::copy_n(&parameters[dense.first_parameter + unit * dense.inputs], dense.inputs,
                  std::back_inserter(layer.rows));
      layer.rows.push_back(parameters[dense.first_bias() + unit]);
    }
  }
  return layers;
}

void fold_input_scaling(EncogLayer& layer, const Scaling& scaling) {
  for (Index unit = 0; unit < layer.units; ++unit) {
    const std::span<double> row = layer.row(unit);
    for (Index i = 0; i < layer.inputs; ++i) {
      row[i] /= scaling.divisors[i];
      row.back() -= row[i] * scaling.offsets[i];
    }
  }
}

// The last layer if it is linear, and otherwise an identity layer that is appended.
EncogLayer& linear_end(std::vector<EncogLayer>& layers) {
  if (layers.back().activation == "Linear") return layers.back();
  const Index units = layers.back().units;
  EncogLayer& identity =
      layers.emplace_back(EncogLayer{units, units, "Linear", std::vector<double>(units * (units + 1))});
  for (Index unit = 0; unit < units; ++unit) identity.row(unit)[unit] = 1;
  return identity;
}

void fold_target_scaling(EncogLayer& layer, const Scaling& scaling) {
  for (Index unit = 0; unit < layer.units; ++unit) {
    for (double& weight : layer.row(unit)) weight *= scaling.divisors[unit];
    layer.row(unit).back() += scaling.offsets[unit];
  }
}

// The shortest text that reads back exactly. Like Encog's own numbers, it has no exponent.
std::string plain_number(double value) {
  if (!std::isfinite(value)) fail<DataError>("the model's scaling is too extreme to fold into its weights");
  std::array<char, 400> digits;
  return {digits.data(),
          std::to_chars(digits.data(), digits.data() + digits.size(), value, std::chars_format::fixed).ptr};
}

std::string encog_counts(const std::vector<Index>& values) {
  std::string list;
  for (const Index value : values) list += fmt::format("{}{}", list.empty() ? "" : ",", value);
  return list;
}

// A long list takes several lines, and is numbered by its place among the file's `long_lists`.
std::string encog_reals(const std::vector<double>& values, Index& long_lists) {
  constexpr std::size_t longest_line = 2048;
  const bool is_long = values.size() >= longest_line;
  std::string list = is_long ? fmt::format("##{}\n##double#{}", long_lists++, values.size()) : "";
  for (std::size_t i = 0; i < values.size(); ++i) {
    list += i % longest_line != 0 ? "," : is_long ? "\n   " : "";
    list += plain_number(values[i]);
  }
  return is_long ? list + "\n##end" : list;
}

// The entries of [BASIC:NETWORK], for `layers` that start from the output.
std::vector<std::pair<std::string_view, std::string>> network_entries(const std::vector<EncogLayer>& layers) {
  std::vector<Index> units = {layers[0].units};
  std::vector<Index> counts = units;
  std::vector<Index> first_units = {0};
  std::vector<Index> first_weights = {0};
  std::vector<double> biases = {0};
  std::vector<double> outputs(units[0]);
  std::vector<double> weights;
  for (const EncogLayer& layer : layers) {
    first_units.push_back(std::ssize(outputs));
    units.push_back(layer.inputs);
    counts.push_back(layer.inputs + 1);
    biases.push_back(1);
    outputs.resize(outputs.size() + layer.inputs);
    outputs.push_back(1);
    weights.insert(weights.end(), layer.rows.begin(), layer.rows.end());
    first_weights.push_back(std::ssize(weights));
  }
  const std::string zeros = encog_counts(std::vector<Index>(units.size()));
  Index long_lists = 0;
  return {{"beginTraining", "0"},
          {"connectionLimit", "0"},
          {"contextTargetOffset", zeros},
          {"contextTargetSize", zeros},
          {"endTraining", std::to_string(layers.size())},
          {"hasContext", "f"},
          {"inputCount", std::to_string(units.back())},
          {"layerCounts", encog_counts(counts)},
          {"layerFeedCounts", encog_counts(units)},
          {"layerContextCount", zeros},
          {"layerIndex", encog_counts(first_units)},
          {"output", encog_reals(outputs, long_lists)},
          {"outputCount", std::to_string(units.front())},
          {"weightIndex", encog_counts(first_weights)},
          {"weights", encog_reals(weights, long_lists)},
          {"biasActivation", encog_reals(biases, long_lists)}};
}

// The first part of the model that Encog lacks, or nothing.
std::string lacked_by_encog(const ModelState& model) {
  if (model.preprocessor.scaling.scale == Scale::robust) return "the scale robust";
  if (has_logarithms(model.preprocessor.scaling) || has_logarithms(model.preprocessor.target_scaling))
    return "the logarithm of a column";
  for (const Network& member : model.ensemble()) {
    if (!member.is_dense()) return member.embedding() != nullptr ? "the layer embed" : "the layer gaussian";
    for (const Layer& layer : member.layers()) {
      if (encog_name(layer.activation()).empty())
        return fmt::format("the activation {}", to_string(layer.activation()));
    }
    if (to_string(member) != to_string(model.network())) return "an ensemble of several shapes";
  }
  return {};
}

}  // namespace

void require_plain_for_encog(const ModelState& model) {
  if (model.loss == Loss::poisson) {
    fail<DataError>("Encog's format cannot hold the exponential of the loss poisson; export as .c or .onnx");
  }
  if (const std::string part = lacked_by_encog(model); !part.empty()) {
    fail<DataError>(
        "Encog's format cannot hold {}; export as .c or .onnx or, for a plain network, train with options such as "
        "--solver lbfgs --hidden 16,16",
        part);
  }
}

std::string encog_text(const ModelState& model, const Signature& signature) {
  const Preprocessor& preprocessor = model.preprocessor;
  Ensemble members = model.ensemble();
  for (Network& member : members) member = member.to(Device(), Dtype::float64);
  std::vector<EncogLayer> layers = layers_of(mean_of(members, model.shares_or_equal()));
  fold_input_scaling(layers.front(), preprocessor.scaling);
  if (preprocessor.task == Task::regress && preprocessor.target_scaling.scale != Scale::none) {
    fold_target_scaling(linear_end(layers), preprocessor.target_scaling);
  }
  if (model.loss == Loss::cross_entropy) linear_end(layers).activation = "SoftMax";
  if (preprocessor.is_multilabel()) linear_end(layers).activation = "Sigmoid";
  std::ranges::reverse(layers);

  // Encog keeps the entries of PARAMS and does not use them.
  std::string text = "encog,BasicNetwork,java,3.4.0,1,0\n[BASIC]\n[BASIC:PARAMS]\n";
  if (!preprocessor.features.names.empty()) text += "tandemInputs=" + encode_list(signature.input_names) + '\n';
  if (!preprocessor.targets.names.empty()) text += "tandemTargets=" + encode_list(preprocessor.targets.names) + '\n';
  if (preprocessor.is_multilabel()) text += "tandemMultilabel=yes\n";
  if (preprocessor.has_classes()) text += "tandemLabels=" + encode_list(preprocessor.labels) + '\n';
  text += "[BASIC:NETWORK]\n";
  for (const auto& [key, value] : network_entries(layers)) text += fmt::format("{}={}\n", key, value);
  text += "[BASIC:ACTIVATION]\n";
  layers.push_back({.activation = "Linear"});
  for (const EncogLayer& layer : layers) {
    text += fmt::format("\"{}Activation{}\"{}\n", encog_package, layer.activation,
                        layer.activation == "ReLU" ? ",0,0" : "");
  }
  return text;
}

}  // namespace tandem
