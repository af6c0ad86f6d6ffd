// A dense model as one of Encog's networks, which have no scaling: it is folded into the first and last layers.

#include "model/store/encog.h"

#include <charconv>
#include <cmath>

#include "core/fail.h"
#include "io/formats/safetensors.h"
#include "model/export/export.h"
#include "tandem/nn/internal/network.h"

namespace tandem {
namespace {

struct Layer {
  Index inputs = 0, units = 0;
  std::string_view activation;
  std::vector<double> rows;  // Each unit's weights, and then its bias.

  std::span<double> row(Index unit) { return std::span(rows).subspan(unit * (inputs + 1), inputs + 1); }
};

std::vector<Layer> layers_of(const Network& network) {
  const std::vector<double> parameters = network.parameters().to_vector<double>();
  std::vector<Layer> layers;
  for (const DenseLayer& dense : network.layers()) {
    Layer& layer =
        layers.emplace_back(Layer{dense.inputs, dense.units, encog_activations[static_cast<int>(dense.activation)]});
    for (Index unit = 0; unit < dense.units; ++unit) {
      std::copy_n(&parameters[dense.first_parameter + unit * dense.inputs], dense.inputs,
                  std::back_inserter(layer.rows));
      layer.rows.push_back(parameters[dense.first_bias() + unit]);
    }
  }
  return layers;
}

void fold_input_scaling(Layer& layer, const Scaling& scaling) {
  for (Index unit = 0; unit < layer.units; ++unit) {
    const std::span<double> row = layer.row(unit);
    for (Index i = 0; i < layer.inputs; ++i) {
      row[i] /= scaling.divisors[i];
      row.back() -= row[i] * scaling.offsets[i];
    }
  }
}

Layer& linear_end(std::vector<Layer>& layers) {
  if (layers.back().activation == "Linear") return layers.back();
  const Index units = layers.back().units;
  Layer& identity = layers.emplace_back(Layer{units, units, "Linear", std::vector<double>(units * (units + 1))});
  for (Index unit = 0; unit < units; ++unit) identity.row(unit)[unit] = 1;
  return identity;
}

void fold_target_scaling(Layer& layer, const Scaling& scaling) {
  for (Index unit = 0; unit < layer.units; ++unit) {
    for (double& weight : layer.row(unit)) weight *= scaling.divisors[unit];
    layer.row(unit).back() += scaling.offsets[unit];
  }
}

// Every digit that counts, and like Encog's own numbers no exponent.
std::string plain_number(double value) {
  if (!std::isfinite(value)) fail<DataError>("the model's scaling is too extreme to fold into its weights");
  std::array<char, 400> digits;
  return {digits.data(),
          std::to_chars(digits.data(), digits.data() + digits.size(), value, std::chars_format::fixed).ptr};
}

class Section {
 public:
  void add(std::string_view key, std::string_view value) { text_ += fmt::format("{}={}\n", key, value); }

  void add(std::string_view key, const std::vector<Index>& values) {
    std::string list;
    for (const Index value : values) list += fmt::format("{}{}", list.empty() ? "" : ",", value);
    add(key, list);
  }

  void add_reals(std::string_view key, const std::vector<double>& values) {
    constexpr std::size_t longest_line = 2048;
    const bool is_long = values.size() >= longest_line;
    std::string list = is_long ? fmt::format("##{}\n##double#{}", long_lists_++, values.size()) : "";
    for (std::size_t i = 0; i < values.size(); ++i) {
      list += i % longest_line != 0 ? "," : is_long ? "\n   " : "";
      list += plain_number(values[i]);
    }
    add(key, is_long ? list + "\n##end" : list);
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  Index long_lists_ = 0;
};

// `layers` start from the output.
std::string network_section(const std::vector<Layer>& layers) {
  std::vector<Index> units = {layers[0].units};
  std::vector<Index> counts = units;
  std::vector<Index> first_units = {0};
  std::vector<Index> first_weights = {0};
  std::vector<double> biases = {0};
  std::vector<double> outputs(units[0]);
  std::vector<double> weights;
  for (const Layer& layer : layers) {
    first_units.push_back(std::ssize(outputs));
    units.push_back(layer.inputs);
    counts.push_back(layer.inputs + 1);
    biases.push_back(1);
    outputs.resize(outputs.size() + layer.inputs);
    outputs.push_back(1);
    weights.insert(weights.end(), layer.rows.begin(), layer.rows.end());
    first_weights.push_back(std::ssize(weights));
  }
  const std::vector<Index> zeros(units.size());
  Section section;
  section.add("beginTraining", "0");
  section.add("connectionLimit", "0");
  section.add("contextTargetOffset", zeros);
  section.add("contextTargetSize", zeros);
  section.add("endTraining", std::to_string(layers.size()));
  section.add("hasContext", "f");
  section.add("inputCount", std::to_string(units.back()));
  section.add("layerCounts", counts);
  section.add("layerFeedCounts", units);
  section.add("layerContextCount", zeros);
  section.add("layerIndex", first_units);
  section.add_reals("output", outputs);
  section.add("outputCount", std::to_string(units.front()));
  section.add("weightIndex", first_weights);
  section.add_reals("weights", weights);
  section.add_reals("biasActivation", biases);
  return section.text();
}

// Encog keeps these entries and does not use them.
std::string names_section(const Preprocessor& preprocessor) {
  Section section;
  if (!preprocessor.features.names.empty()) section.add("tandemInputs", encode_list(input_names(preprocessor)));
  if (!preprocessor.targets.names.empty()) section.add("tandemTargets", encode_list(preprocessor.targets.names));
  if (preprocessor.task == Task::classify) section.add("tandemLabels", encode_list(preprocessor.labels));
  return section.text();
}

}  // namespace

std::string encog_text(const ModelState& model) {
  const Preprocessor& preprocessor = model.preprocessor;
  std::vector<Network> members = model.ensemble().members();
  for (Network& member : members) member = member.to(Device(), Dtype::float64);
  std::vector<Layer> layers = layers_of(members.size() == 1 ? members[0] : mean_of(members));
  fold_input_scaling(layers.front(), preprocessor.scaling);
  if (preprocessor.task == Task::regress && preprocessor.target_scaling.scale != Scale::none) {
    fold_target_scaling(linear_end(layers), preprocessor.target_scaling);
  }
  if (model.loss == Loss::cross_entropy) linear_end(layers).activation = "SoftMax";
  std::ranges::reverse(layers);

  std::string text = fmt::format(
      "encog,BasicNetwork,java,3.4.0,1,0\n[BASIC]\n[BASIC:PARAMS]\n{}[BASIC:NETWORK]\n{}[BASIC:ACTIVATION]\n",
      names_section(preprocessor), network_section(layers));
  layers.push_back({.activation = "Linear"});
  for (const Layer& layer : layers) {
    text += fmt::format("\"{}Activation{}\"{}\n", encog_package, layer.activation,
                        layer.activation == "ReLU" ? ",0,0" : "");
  }
  return text;
}

}  // namespace tandem
