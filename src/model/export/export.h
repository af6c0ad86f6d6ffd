#pragma once

#include <string>

#include "model/state.h"

namespace tandem {

// For each input of the networks: its feature's name or number, and for a category "=VALUE".
std::vector<std::string> input_names(const Preprocessor& preprocessor);
// The labels, or the targets' names or numbers.
std::vector<std::string> output_names(const Preprocessor& preprocessor);

// `stem` is an identifier, which starts every name in the file.
// Which parts of an export are float64, since float32 would lose the answer.
struct Precision {
  bool inputs = false, network = false, outputs = false;
};
Precision precision_for(const ModelState& model);

std::string c_source(const ModelState& model, const std::string& stem);
std::string onnx_bytes(const ModelState& model);
std::string encog_text(const ModelState& model);

}  // namespace tandem
