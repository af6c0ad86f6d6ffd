#pragma once

#include "model/model.h"

// The content of each format's file. Every switch on an activation or a layer names all its cases and has no default,
// so that the compiler points to each exporter when one is added.

namespace tandem {

// The names and the precision of what an exported model takes and gives.
struct Signature {
  std::vector<std::string> input_names;   // Each feature's name or number, followed by "=VALUE" for a category.
  std::vector<std::string> output_names;  // The labels, or the targets' names or numbers.
  bool has_integer_labels = false;
  // The parts that are float64, since float32 would lose the answer.
  bool has_wide_inputs = false, has_wide_network = false, has_wide_outputs = false;

  bool fits_float32() const { return !has_wide_inputs && !has_wide_outputs; }
};

// `stem` is an identifier, which starts every name in the file.
std::string c_source(const ModelState& model, const Signature& signature, const std::string& stem);
std::string onnx_bytes(const ModelState& model, const Signature& signature);
// Throws DataError unless Encog's format can hold the model, as encog_text() needs.
void require_plain_for_encog(const ModelState& model);
std::string encog_text(const ModelState& model, const Signature& signature);

}  // namespace tandem
