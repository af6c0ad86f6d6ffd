#pragma once

// Pieces of generated C. The user's names reach it only through c_literal().

#include <fmt/format.h>

#include <string>
#include <vector>

#include "tandem/core/types.h"

namespace tandem {

// Fills in the templates of one C file. Besides their own arguments they may use {stem}, which starts every name,
// {real}, which is the networks' type, and {f}, the suffix of that type's literals and functions.
class CText {
 public:
  CText(std::string stem, Dtype dtype) : stem_(std::move(stem)), is_float_(dtype == Dtype::float32) {}

  template <class... Arguments>
  std::string operator()(std::string_view text, const Arguments&... arguments) const {
    return fmt::format(fmt::runtime(text), arguments..., fmt::arg("stem", stem_),
                       fmt::arg("real", is_float_ ? "float" : "double"), fmt::arg("f", is_float_ ? "f" : ""));
  }

  // Each of these defines the constant array STEM_NAME, with every digit. Only an exported one is seen by other files.
  std::string array(std::string_view name, const std::vector<double>& values) const;
  std::string array(std::string_view name, const std::vector<float>& values) const;
  std::string array(std::string_view name, const std::vector<Index>& values) const;
  std::string exported_array(std::string_view name, const std::vector<double>& values) const;
  std::string exported_array(std::string_view name, const std::vector<std::string>& values) const;

 private:
  std::string stem_;
  bool is_float_;
};

// A string literal in ASCII, which is also safe within a comment.
std::string c_literal(std::string_view text);

}  // namespace tandem
