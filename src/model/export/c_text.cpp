#include "model/export/c_text.h"

namespace tandem {
namespace {

// An array with four values in a line. C has no empty arrays, so one without values gets a zero.
template <class T, class Print>
std::string c_array(std::string_view declaration, const std::vector<T>& values, const Print& print) {
  if (values.empty()) return fmt::format("{}[1] = {{0}};\n", declaration);
  std::string text = fmt::format("{}[{}] = {{", declaration, values.size());
  for (std::size_t i = 0; i < values.size(); ++i)
    text += fmt::format("{}{},", i % 4 == 0 ? "\n  " : " ", print(values[i]));
  return text + "\n};\n";
}

std::string c_double(double value) { return fmt::format("{:.16e}", value); }

}  // namespace

std::string CText::array(std::string_view name, const std::vector<double>& values) const {
  return "static " + exported_array(name, values);
}

std::string CText::array(std::string_view name, const std::vector<float>& values) const {
  return c_array(fmt::format("static const float {}_{}", stem_, name), values,
                 [](double value) { return fmt::format("{:.8e}f", value); });
}

std::string CText::array(std::string_view name, const std::vector<Index>& values) const {
  return c_array(fmt::format("static const int {}_{}", stem_, name), values, [](Index value) { return value; });
}

std::string CText::exported_array(std::string_view name, const std::vector<double>& values) const {
  return c_array(fmt::format("const double {}_{}", stem_, name), values, c_double);
}

std::string CText::exported_array(std::string_view name, const std::vector<std::string>& values) const {
  return c_array(fmt::format("const char* const {}_{}", stem_, name), values, c_literal);
}

// Escapes are octal, which ends after three digits. A question mark could start a trigraph, and a star end a comment.
std::string c_literal(std::string_view text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?' && c != '*';
    quoted += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:03o}", c);
  }
  return quoted + '"';
}

}  // namespace tandem
