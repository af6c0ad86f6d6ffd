#include "tandem/model/export.h"

#include <cmath>

#include "core/fail.h"
#include "core/files.h"
#include "io/bytes/text.h"
#include "model/export/export.h"
#include "model/preprocess/features.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

std::string name_of(const ColumnKeys& keys, Index col) {
  return keys.names.empty() || keys.names[col].empty() ? std::to_string(keys.positions[col]) : keys.names[col];
}

std::string as_identifier(std::string name) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  std::ranges::replace_if(name, [&](char c) { return !is_letter(c) && (c < '0' || c > '9'); }, '_');
  return is_letter(name[0]) ? name : "model_" + name;
}

// The inputs and targets that float32 cannot hold.
std::vector<std::string> wide_columns(const Preprocessor& preprocessor) {
  std::vector<std::string> wide;
  const auto take = [&](const std::vector<std::string>& names, const Scaling& scaling) {
    for (Index col = 0; col < std::ssize(names); ++col) {
      if (needs_float64(scaling, col)) wide.push_back(names[col]);
    }
  };
  take(input_names(preprocessor), preprocessor.scaling);
  if (preprocessor.task == Task::regress) take(output_names(preprocessor), preprocessor.target_scaling);
  return wide;
}

// Whether rounding the inputs to float32 would move an output by over a thousandth of its spread, going by the slopes at
// the inputs' means. That happens where the answer is a small difference of large inputs.
bool magnifies_rounding(const ModelState& model) {
  const Scaling& scaling = model.preprocessor.scaling;
  const Network& network = model.network();
  if (scaling.scale != Scale::standard || !network.image_layers().empty()) return false;
  const Matrix means(1, network.inputs(), network.dtype());
  fill(means, 0);
  return std::ranges::any_of(network.derivatives(means), [&](const Matrix& slopes) {
    double error = 0;
    for (Index i = 0; i < slopes.cols(); ++i) {
      error += std::abs(slopes.at(0, i)) * 0x1p-24 * (std::abs(scaling.offsets[i]) / scaling.divisors[i] + 1);
    }
    return error > 1e-3;
  });
}

std::vector<std::string> notes_on_precision(const ModelState& model, bool is_onnx) {
  const Precision wide = precision_for(model);
  if (!wide.inputs && !wide.outputs) return {};
  const std::vector<std::string> columns = wide_columns(model.preprocessor);
  return {fmt::format("float32 rounds {} too coarsely, so {}",
                      columns.empty() ? "this network's values" : list_in_quotes(columns),
                      !is_onnx        ? "the C file has only the function for doubles"
                      : !wide.outputs ? "the ONNX model takes float64"
                      : !wide.inputs  ? "the ONNX model gives float64"
                                      : "the ONNX model takes and gives float64")};
}

}  // namespace

std::vector<std::string> input_names(const Preprocessor& preprocessor) {
  std::vector<std::string> names;
  for (Index col = 0; col < preprocessor.feature_count(); ++col) {
    const std::string name = name_of(preprocessor.features, col);
    if (!preprocessor.encoding.is_category(col)) {
      names.push_back(name);
      continue;
    }
    for (const std::string& value : preprocessor.encoding.categories[col])
      names.push_back(fmt::format("{}={}", name, value));
  }
  return names;
}

std::vector<std::string> output_names(const Preprocessor& preprocessor) {
  std::vector<std::string> names = preprocessor.labels;
  while (std::ssize(names) < preprocessor.outputs()) names.push_back(name_of(preprocessor.targets, std::ssize(names)));
  return names;
}

Precision precision_for(const ModelState& model) {
  // Unscaled data, or Encog's format, leave the columns' offsets in the biases.
  bool has_offsets = false;
  for (const Network& member : model.ensemble().members()) {
    if (member.dtype() != Dtype::float64 || !member.image_layers().empty()) break;
    const std::vector<double> parameters = member.parameters().to_vector<double>();
    for (const DenseLayer& layer : member.layers()) {
      has_offsets = has_offsets ||
                    std::any_of(parameters.begin() + layer.first_bias(), parameters.begin() + layer.end_parameter(),
                                [](double bias) { return std::abs(bias) * 0x1p-24 > 1e-3; });
    }
  }
  const Preprocessor& preprocessor = model.preprocessor;
  const bool is_wide = has_offsets && preprocessor.scaling.scale == Scale::none;
  const bool is_sensitive = !needs_float64(preprocessor.scaling) && magnifies_rounding(model);
  return {.inputs = is_wide || is_sensitive || needs_float64(preprocessor.scaling),
          .network = is_wide || (is_sensitive && model.network().dtype() == Dtype::float64),
          .outputs = preprocessor.task == Task::regress && (is_wide || needs_float64(preprocessor.target_scaling))};
}

std::vector<std::string> export_model(const Model& model, const std::filesystem::path& path) {
  const auto ends_in = [&](std::string_view extension) {
    return equal_ignoring_case(path.extension().string(), extension);
  };
  if (!ends_in(".c") && !ends_in(".onnx") && !ends_in(".eg")) {
    fail<OptionError>("cannot export to {}: the name must end in .c, .onnx or .eg", path.string());
  }
  if (model.method() != Method::net)
    fail<DataError>("this model answers by its neighbours, and has no network to export");
  if (!ends_in(".onnx") && !model.members().front().image_layers().empty()) {
    fail<DataError>("a network with convolutions or pooling can be exported only as .onnx");
  }
  OutputFile file(path);
  file.write(ends_in(".c")    ? c_source(state_of(model), as_identifier(path.stem().string()))
             : ends_in(".eg") ? encog_text(state_of(model))
                              : onnx_bytes(state_of(model)));
  file.commit();
  return ends_in(".eg") ? std::vector<std::string>() : notes_on_precision(state_of(model), ends_in(".onnx"));
}

}  // namespace tandem
