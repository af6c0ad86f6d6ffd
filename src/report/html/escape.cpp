#include "report/html/escape.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "io/bytes/text.h"

namespace tandem {

std::string escaped(std::string_view text, std::size_t most) {
  std::size_t end = std::min(most, text.size());
  while (end > 0 && end < text.size() && (text[end] & 0xc0) == 0x80) --end;
  std::string valid(text.substr(0, end));
  if (!is_utf8(valid)) {
    using Json = nlohmann::json;
    valid = Json::parse(Json(valid).dump(-1, ' ', false, Json::error_handler_t::replace)).get<std::string>();
  }
  std::string html;
  for (const char c : valid) {
    if (std::string_view("&<>\"'").find(c) != std::string_view::npos) {
      html += fmt::format("&#{};", int{c});
    } else {
      html += static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t' ? '?' : c;
    }
  }
  return end < text.size() ? html + "…" : html;
}

}  // namespace tandem
