#include "tandem/model/export.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "io/bytes/text.h"
#include "io/formats/file_format.h"
#include "model/export.h"
#include "model/preprocess/encoding.h"
#include "tandem/core/internal/output_file.h"
#include "tandem/matrix/operations.h"
#include "tandem/model/internal/scaling.h"

namespace tandem {
namespace {

std::string as_identifier(std::string name) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  std::ranges::replace_if(name, [&](char c) { return !is_letter(c) && (c < '0' || c > '9'); }, '_');
  return is_letter(name[0]) ? name : "model_" + name;
}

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
      error +=
          std::abs(slopes.values<double>()[i]) * 0x1p-24 * (std::abs(scaling.offsets[i]) / scaling.divisors[i] + 1);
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
          .has_wide_network = is_wide || (is_sensitive && model.network().dtype() == Dtype::float64),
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

}  // namespace

std::vector<std::string> export_model(const Model& model, const std::filesystem::path& path) {
  const std::optional<FileFormat> format = format_by_extension(path);
  if (format != FileFormat::c_source && format != FileFormat::onnx && format != FileFormat::encog_network) {
    fail<OptionError>("cannot export to {}: the name must end in .c, .onnx or .eg", path.string());
  }
  if (model.method() != Method::net)
    fail<DataError>("this model answers by its neighbours, and has no network to export");
  if (format != FileFormat::onnx && model.members().front().takes_images()) {
    fail<DataError>("a network with convolutions or pooling can be exported only as .onnx");
  }
  const ModelState& state = state_of(model);
  if (format == FileFormat::encog_network) require_plain_for_encog(state);
  if (has_logarithms(state.preprocessor.scaling) || has_logarithms(state.preprocessor.target_scaling))
    fail<DataError>("a model with logarithms cannot be exported");
  const Signature signature = signature_of(model);
  OutputFile file(path);
  file.write(format == FileFormat::c_source        ? c_source(state, signature, as_identifier(path.stem().string()))
             : format == FileFormat::encog_network ? encog_text(state, signature)
                                                   : onnx_bytes(state, signature));
  file.commit();
  std::vector<std::string> cautions;
  if (format != FileFormat::encog_network && !signature.fits_float32()) {
    cautions.push_back(note_on_precision(state.preprocessor, signature, format == FileFormat::onnx));
  }
  if (const std::vector<std::string>& missing = model.features().missing_values; !missing.empty()) {
    cautions.push_back(
        fmt::format("the exported network takes {} as it stands, not as a missing value", list_in_quotes(missing)));
  }
  return cautions;
}

}  // namespace tandem
