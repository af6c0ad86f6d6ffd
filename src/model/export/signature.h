#pragma once

#include "model/model.h"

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

Signature signature_of(const Model& handle);

// The caution for a signature that does not fit float32.
std::string note_on_precision(const Preprocessor& preprocessor, const Signature& signature, bool is_onnx);

}  // namespace tandem
