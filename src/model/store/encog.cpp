#include "model/store/encog.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/fail.h"
#include "io/bytes/text.h"
#include "io/csv/lines.h"
#include "io/formats/safetensors.h"
#include "io/storage/storage.h"

namespace tandem {
namespace {

class EncogFile {
 public:
  explicit EncogFile(std::string_view text) {
    Lines lines(text);
    const std::vector<std::string_view> head = split_at(lines.next().value_or("").substr(0, 256), ',');
    if (head.size() < 2 || head[1] != "BasicNetwork") {
      fail<DataError>("it holds Encog's {}, and only a BasicNetwork can be read",
                      in_quotes(head.size() < 2 ? "" : head[1]));
    }
    std::string_view section;
    while (const std::optional<std::string_view> found = lines.next()) {
      const std::string_view line = without_spaces(*found);
      const std::size_t equals = line.find('=');
      if (line.starts_with('[')) {
        section = line;
      } else if (section == "[BASIC:ACTIVATION]") {
        activations_.push_back(line);
      } else if (equals != std::string_view::npos && (section == "[BASIC:NETWORK]" || line.starts_with("tandem"))) {
        const std::string_view value = without_spaces(line.substr(equals + 1));
        entries_[without_spaces(line.substr(0, equals))] =
            value.starts_with("##") ? take_long_list(lines) : std::vector{value};
      }
    }
  }

  const std::vector<std::string_view>& activations() const { return activations_; }
  bool has(std::string_view key) const { return entries_.contains(key) && !entries_.at(key).empty(); }

  std::vector<double> reals(std::string_view key) const {
    if (!entries_.contains(key)) fail<DataError>("it lacks the entry '{}'", key);
    std::vector<double> values;
    for (const std::string_view line : entries_.at(key)) {
      for (const std::string_view word : split_at(line, ',')) {
        values.push_back(parse_number(word).value_or(not_a_number));
        if (!std::isfinite(values.back())) fail<DataError>("{} in '{}' is not a finite number", in_quotes(word), key);
      }
    }
    return values;
  }

  std::vector<Index> counts(std::string_view key) const {
    std::vector<Index> counts;
    for (const double value : reals(key)) {
      if (value < 0 || value > max_columns || value != std::floor(value))
        fail<DataError>("{} in '{}' is not a count", value, key);
      counts.push_back(static_cast<Index>(value));
    }
    return counts;
  }

  // The names or labels that Tandem's export adds: `count` of them, or none if the file lacks the entry.
  std::vector<std::string> texts(std::string_view key, Index count) const {
    if (!has(key)) return {};
    std::vector<std::string> texts = decode_list(std::string(entries_.at(key)[0]));
    if (std::ssize(texts) != count) fail<DataError>("'{}' does not fit its network", key);
    return texts;
  }

 private:
  static std::vector<std::string_view> take_long_list(Lines& lines) {
    std::vector<std::string_view> list;
    while (const std::optional<std::string_view> line = lines.next()) {
      if (line->starts_with("##end")) return list;
      if (!line->starts_with("##")) list.push_back(*line);
    }
    fail<DataError>("it is cut short within a list");
  }

  std::map<std::string_view, std::vector<std::string_view>> entries_;
  std::vector<std::string_view> activations_;
};

// Returns nothing for a last SoftMax.
std::optional<Activation> parse_encog_activation(std::string_view line, bool is_output) {
  const std::vector<std::string_view> parts = split_at(line, ',');
  std::string_view name = parts[0];
  if (name.size() >= 2 && name.starts_with('"')) name = name.substr(1, name.size() - 2);
  for (const std::string_view prefix : {encog_package, std::string_view("Activation")}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  if (name == "SoftMax" && is_output) return std::nullopt;
  const bool has_parameters =
      std::ranges::any_of(std::span(parts).subspan(1), [](auto part) { return parse_number(part) != 0; });
  for (const Activation known : {Activation::linear, Activation::sigmoid, Activation::tanh, Activation::relu}) {
    if (name == encog_name(known) && !(has_parameters && known == Activation::relu)) return known;
  }
  fail<DataError>("its activation {} is not supported; Linear, Sigmoid, TANH, ReLU from 0 and a last SoftMax are",
                  in_quotes(name));
}

// The layers and their weights as the file lists them, from the output.
struct EncogTopology {
  explicit EncogTopology(const EncogFile& file)
      : units(file.counts("layerFeedCounts")),
        slots(file.counts("layerCounts")),
        biases(file.reals("biasActivation")),
        weights(file.reals("weights")) {
    const auto is_zero = [](auto value) { return value == 0; };
    if (file.has("layerContextCount") && !std::ranges::all_of(file.counts("layerContextCount"), is_zero)) {
      fail<DataError>("it is a recurrent network, which Tandem does not run");
    }
    if (units.size() < 2 || slots.size() != units.size() || biases.size() != units.size() ||
        file.activations().size() != units.size() || std::ranges::any_of(units, is_zero)) {
      fail<DataError>("its lists of layers do not fit together, or are cut short");
    }
    Index needed = 0;
    for (std::size_t k = 1; k < units.size() && needed <= std::ssize(weights); ++k) {
      if (slots[k] != units[k] && slots[k] != units[k] + 1) fail<DataError>("its counts of units do not fit together");
      needed += units[k - 1] * slots[k];
    }
    if (needed != std::ssize(weights)) fail<DataError>("its {} weights do not fit its layers", weights.size());
  }

  // The parameters in Tandem's order. A bias is a weight times the constant of the bias unit.
  std::vector<double> parameters() const {
    std::vector<double> all;
    const double* block = weights.data() + weights.size();
    for (std::size_t k = units.size() - 1; k > 0; --k) {
      block -= units[k - 1] * slots[k];
      for (Index unit = 0; unit < units[k - 1]; ++unit)
        std::copy_n(block + unit * slots[k], units[k], std::back_inserter(all));
      for (Index unit = 0; unit < units[k - 1]; ++unit) {
        all.push_back(slots[k] > units[k] ? block[unit * slots[k] + units[k]] * biases[k] : 0);
      }
    }
    return all;
  }

  std::vector<Index> units, slots;  // A layer's slots are its units and its bias unit, if it has one.
  std::vector<double> biases, weights;
};

ColumnKeys keys_from(Index first, Index count, Index file_cols, std::vector<std::string> names) {
  ColumnKeys keys{std::move(names), std::vector<Index>(count), file_cols};
  std::iota(keys.positions.begin(), keys.positions.end(), first);
  return keys;
}

Scaling unscaled(Index cols) { return {Scale::none, std::vector<double>(cols, 0), std::vector<double>(cols, 1)}; }

// Encog has no columns, so a table is taken to hold the inputs and then the targets or the label.
Preprocessor encog_preprocessor(const EncogFile& file, const Network& network, Loss loss) {
  Preprocessor preprocessor{
      .features = {}, .scaling = unscaled(network.inputs()), .labels = file.texts("tandemLabels", network.outputs())};
  while (loss == Loss::cross_entropy && std::ssize(preprocessor.labels) < network.outputs())
    preprocessor.labels.push_back(std::to_string(preprocessor.labels.size()));
  preprocessor.task = preprocessor.labels.empty() && loss == Loss::squared ? Task::regress : Task::classify;
  const Index targets = preprocessor.labels.empty() ? network.outputs() : 1;
  const Index cols = network.inputs() + targets;
  preprocessor.features = keys_from(0, network.inputs(), cols, file.texts("tandemInputs", network.inputs()));
  preprocessor.targets = keys_from(network.inputs(), targets, cols, file.texts("tandemTargets", targets));
  if (preprocessor.task == Task::regress) preprocessor.target_scaling = unscaled(targets);
  return preprocessor;
}

}  // namespace

std::string_view encog_name(Activation activation) {
  switch (activation) {
    case Activation::linear: return "Linear";
    case Activation::sigmoid: return "Sigmoid";
    case Activation::tanh: return "TANH";
    case Activation::relu: return "ReLU";
    case Activation::silu:
    case Activation::gelu: break;
  }
  return {};
}

EncogNetwork read_encog_network(const Bytes& bytes) {
  const EncogFile file(bytes.view);
  const EncogTopology layers(file);
  std::string text;
  Loss loss = Loss::squared;
  for (Index k = std::ssize(layers.units) - 2; k >= 0; --k) {
    const std::optional<Activation> activation = parse_encog_activation(file.activations()[k], k == 0);
    if (!activation) loss = Loss::cross_entropy;
    if (k == 0 && file.has("tandemMultilabel")) {
      if (activation != Activation::sigmoid || layers.units[0] < 2 || file.has("tandemLabels"))
        fail<DataError>("'tandemMultilabel' does not fit its network");
      loss = Loss::binary_cross_entropy;
    }
    text += fmt::format("dense({}) {} ", layers.units[k],
                        to_string(activation && loss == Loss::squared ? *activation : Activation::linear));
  }
  const Network network(text, layers.units.back(), Dtype::float64);
  network.parameters().copy_from(Matrix(1, network.parameters().size(), layers.parameters()));
  return {encog_preprocessor(file, network, loss), loss, network};
}

}  // namespace tandem
