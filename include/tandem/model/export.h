#pragma once

#include <filesystem>

#include "tandem/model/model.h"

namespace TANDEM_PUBLIC tandem {

// Writes a network with its scaling and labels for use without Tandem. By the name's extension it is C99 (.c), ONNX
// (.onnx) or Encog's (.eg); only ONNX takes convolutions. docs/formats.md describes each. Returns cautions, a sentence each.
std::vector<std::string> export_model(const Model& model, const std::filesystem::path& path);

}  // namespace TANDEM_PUBLIC tandem
