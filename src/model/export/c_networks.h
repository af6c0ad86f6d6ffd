#pragma once

#include <fmt/format.h>

#include "model/model.h"

namespace tandem {

// The text of a C array with four values in a line. print(value) gives each.
template <class T, class Print>
std::string c_array(std::string_view declaration, const std::vector<T>& values, const Print& print) {
  std::string text = fmt::format("{}[{}] = {{", declaration, values.size());
  for (std::size_t i = 0; i < values.size(); ++i)
    text += fmt::format("{}{},", i % 4 == 0 ? "\n  " : " ", print(values[i]));
  return text + "\n};\n";
}

// A constant array of doubles or floats, with every digit.
std::string c_numbers(const std::string& name, const std::vector<double>& values, bool is_float = false);

// A model's networks as C, ending in `static void STEM_networks(const REAL* inputs, double* outputs)`. That takes scaled
// inputs in the networks' dtype, and gives the weighted mean of their outputs.
std::string c_networks(const ModelState& model, const std::string& stem);

}  // namespace tandem
