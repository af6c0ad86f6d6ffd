#include "io/csv/preamble.h"

#include "core/words.h"
#include "io/csv/syntax.h"

namespace tandem {
namespace {

// A LabVIEW measurement file has a header of its own and one for its first segment, and then the names.
std::size_t end_of_labview_headers(std::string_view text, std::size_t start) {
  constexpr int most_lines = 100;
  std::size_t end = start;
  for (int line = 0, headers = 0; line < most_lines && headers < 2 && start < text.size(); ++line) {
    const bool is_last = text.substr(start).starts_with("***End_of_Header***");
    start = next_line(text, start);
    if (!is_last) continue;
    end = start;
    ++headers;
  }
  return end;
}

}  // namespace

Preamble find_preamble(std::string_view text, Index skip_lines) {
  using enum Preamble::Writer;
  std::size_t start = 0;
  for (; skip_lines > 0 && start < text.size(); --skip_lines) start = next_line(text, start);
  std::string_view line = text.substr(start, find_line_end(text, start) - start);
  // Excel's hint.
  if (line.size() == 5 && line.starts_with("sep=")) return {unknown, next_line(text, start), line[4]};
  if (line.starts_with("\"TOA5\",") || line.starts_with("TOA5,")) return {campbell, next_line(text, start), ','};
  if (take_prefix(line, "LabVIEW Measurement")) {
    return {labview, end_of_labview_headers(text, start), line.starts_with(',') ? ',' : '\t'};
  }
  return {unknown, start};
}

}  // namespace tandem
