#include "tandem/io/nerv.h"

#include <set>
#include <sstream>

#include "core/fail.h"
#include "io/bytes/text.h"
#include "io/csv/lines.h"
#include "io/formats/file_format.h"
#include "tandem/core/internal/output_file.h"

namespace tandem {
namespace {

std::string lua_string(std::string_view text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    quoted += c < ' ' || c == '"' || c == '\\' ? fmt::format("\\{:03}", c) : std::string(1, static_cast<char>(c));
  }
  return quoted + '"';
}

std::string text_of(const Matrix& matrix) {
  std::ostringstream text;
  write_text(text, matrix);
  return std::move(text).str();
}

}  // namespace

void write_nerv_matrix(const std::filesystem::path& path, const Matrix& matrix) {
  OutputFile file(path);
  std::string text = text_of(matrix);
  // Whole numbers in the first row would leave the size looking like data.
  if (matrix.cols() == 2 && matrix.rows() > 0) {
    std::string_view rest = std::string_view(text).substr(next_line(text, 0));
    std::string start = text.substr(0, next_line(text, 0));
    for (const char* separator : {" ", ""}) {
      const std::string_view word = take_word(rest);
      start += fmt::format("{}{}{}", word, parse_integer(word) ? ".0" : "", separator);
    }
    text = start.append(rest);
  }
  file.write(text);
  file.commit();
}

void write_nerv_chunks(const std::filesystem::path& path, const std::vector<std::pair<std::string, Matrix>>& matrices) {
  OutputFile file(path);
  std::set<std::string> seen;
  for (const auto& [id, matrix] : matrices) {
    if (!seen.insert(id).second) fail<OptionError>("two matrices have the id {}", in_quotes(id));
    const std::string body =
        fmt::format("{{type=\"nerv.MatrixParam\",id={},info={{}}}}\n{}", lua_string(id), text_of(matrix));
    file.write(fmt::format("[{:013}]\n{}", nerv_chunk_header_bytes + body.size(), body));
  }
  file.commit();
}

}  // namespace tandem
