#include "model/export/signature.h"

#include <algorithm>
#include <cmath>

#include "io/bytes/text.h"
#include "model/preprocess/encoding.h"
#include "tandem/matrix/operations.h"
#include "tandem/model/internal/scaling.h"

namespace tandem {
namespace {

std::string name_of(const ColumnKeys& keys, Index col) {
  return keys.names.empty() || keys.names[col].empty() ? std::to_string(keys.positions[col]) : keys.names[col];
}

// Whether rounding the inputs to float32 would move an output by over a thousandth of its spread, going by the slopes
// at the inputs' offsets. That happens where the answer is a small difference of large inputs.
bool magnifies_rounding(const ModelState& model) {
  const Preprocessor& preprocessor = model.preprocessor;
  const Scaling& scaling = preprocessor.scaling;
  if (!divides_by_spread(scaling) || model.network().takes_images()) return false;
  const Matrix centers(1, preprocessor.inputs(), model.network().dtype());
  fill(centers, 0);
  const std::vector<Index> first = preprocessor.encoding.first_inputs(preprocessor.feature_count());
  // A category's 0 and 1 are exact.
  const std::vector<Index> numbers = numeric_features(preprocessor.encoding, preprocessor.feature_count());
  return std::ranges::any_of(model.mean_derivatives(centers), [&](const Matrix& slopes) {
    double error = 0;
    for (const Index feature : numbers) {
      const Index i = first[feature];
      const double size = log_floor(scaling, i) > 0 ? 1 : std::abs(scaling.offsets[i]) + scaling.divisors[i];
      error += std::abs(slopes.values<double>()[i]) * 0x1p-24 * size / scaling.divisors[i];
    }
    return error > 1e-3;
  });
}

// Whether a float64 network has a bias that float32 would round by over a thousandth. Training on unscaled data, and
// Encog's format, leave the columns' offsets in the biases.
bool has_wide_biases(const Network& network) {
  if (network.dtype() != Dtype::float64 || network.takes_images()) return false;
  const std::vector<double> parameters = network.parameters().to_vector<double>();
  return std::ranges::any_of(dense_layers(network.layers()), [&](const DenseLayer& layer) {
    return std::any_of(parameters.begin() + layer.first_bias(), parameters.begin() + layer.end_parameter(),
                       [](double bias) { return std::abs(bias) * 0x1p-24 > 1e-3; });
  });
}

}  // namespace

Signature signature_of(const Model& handle) {
  const ModelState& model = state_of(handle);
  const Preprocessor& preprocessor = model.preprocessor;
  std::vector<std::string> inputs;
  for (Index col = 0; col < preprocessor.feature_count(); ++col) {
    const std::string name = name_of(preprocessor.features, col);
    if (preprocessor.encoding.is_category(col)) {
      for (const std::string& value : preprocessor.encoding.categories[col])
        inputs.push_back(fmt::format("{}={}", name, value));
    } else {
      inputs.push_back(name);
    }
  }
  std::vector<std::string> outputs = preprocessor.labels;
  while (std::ssize(outputs) < preprocessor.outputs())
    outputs.push_back(name_of(preprocessor.targets, std::ssize(outputs)));

  const bool is_wide =
      preprocessor.scaling.scale == Scale::none && std::ranges::any_of(model.ensemble(), has_wide_biases);
  const bool is_sensitive = !needs_float64(preprocessor.scaling) && magnifies_rounding(model);
  return {.input_names = std::move(inputs),
          .output_names = std::move(outputs),
          .has_integer_labels = label_type(handle) == LabelType::integer,
          .has_wide_inputs = is_wide || is_sensitive || needs_float64(preprocessor.scaling),
          .has_wide_network = model.terms > 0 || is_wide || (is_sensitive && model.network().dtype() == Dtype::float64),
          .has_wide_outputs =
              preprocessor.task == Task::regress && (is_wide || needs_float64(preprocessor.target_scaling))};
}

std::string note_on_precision(const Preprocessor& preprocessor, const Signature& signature, bool is_onnx) {
  std::vector<std::string> wide;
  const auto add_wide = [&](const std::vector<std::string>& names, const Scaling& scaling) {
    for (Index col = 0; col < std::ssize(names); ++col) {
      if (needs_float64(scaling, col)) wide.push_back(names[col]);
    }
  };
  add_wide(signature.input_names, preprocessor.scaling);
  if (preprocessor.task == Task::regress) add_wide(signature.output_names, preprocessor.target_scaling);
  return fmt::format("float32 rounds {} too coarsely, so {}",
                     wide.empty() ? "this network's values" : list_in_quotes(wide),
                     !is_onnx                      ? "the C file has only the function for doubles"
                     : !signature.has_wide_outputs ? "the ONNX model takes float64"
                     : !signature.has_wide_inputs  ? "the ONNX model gives float64"
                                                   : "the ONNX model takes and gives float64");
}

}  // namespace tandem
