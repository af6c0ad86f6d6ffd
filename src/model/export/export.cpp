#include "tandem/model/export.h"

#include <cmath>

#include "core/fail.h"
#include "core/files.h"
#include "io/text.h"
#include "model/export/writers.h"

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

std::vector<std::string> rounding_cautions(const Coding& coding) {
  const std::vector<std::string> names = input_names(coding);
  std::vector<std::string> coarse;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (std::abs(coding.scaling.offsets[i] / coding.scaling.divisors[i]) * 0x1p-24 > 0.01) coarse.push_back(names[i]);
  }
  if (coarse.empty()) return {};
  return {
      fmt::format("float32 rounds {} by over 1% of its spread; subtract a constant before training, or use the C "
                  "file's function for doubles",
                  list_in_quotes(coarse))};
}

}  // namespace

std::vector<std::string> input_names(const Coding& coding) {
  std::vector<std::string> names;
  for (Index col = 0; col < coding.feature_count(); ++col) {
    const std::string name = name_of(coding.features, col);
    if (!coding.encoding.is_category(col)) {
      names.push_back(name);
      continue;
    }
    for (const std::string& value : coding.encoding.categories[col]) names.push_back(fmt::format("{}={}", name, value));
  }
  return names;
}

std::vector<std::string> output_names(const Coding& coding) {
  std::vector<std::string> names = coding.labels;
  while (std::ssize(names) < coding.outputs()) names.push_back(name_of(coding.targets, std::ssize(names)));
  return names;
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
  file.write(ends_in(".c")    ? c_source(model.state(), as_identifier(path.stem().string()))
             : ends_in(".eg") ? encog_text(model.state())
                              : onnx_bytes(model.state()));
  file.commit();
  return ends_in(".eg") ? std::vector<std::string>() : rounding_cautions(model.state().coding);
}

}  // namespace tandem
