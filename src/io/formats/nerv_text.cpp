// NERV's text matrices, "ROWS COLS" and then the values, and its files of such matrices in chunks. A chunk is its whole
// length in brackets, a line with a Lua table that has its id, and then the matrix.

#include "tandem/io/nerv.h"

#include <set>
#include <sstream>

#include "core/files.h"
#include "io/bytes/text.h"
#include "io/csv/lines.h"
#include "io/formats.h"
#include "io/storage/array_storage.h"
#include "matrix/access.h"

namespace tandem {
namespace {

constexpr Index chunk_header_bytes = 16;

std::optional<Index> chunk_length(std::string_view line) {
  line = without_spaces(line);
  if (std::ssize(line) != chunk_header_bytes - 1 || !line.starts_with('[') || !line.ends_with(']')) return std::nullopt;
  return parse_integer(line.substr(1, line.size() - 2));
}

// An editor may have changed the line ends, so a chunk runs to the next header, and its length is only checked.
std::string_view take_chunk(std::string_view& rest, const std::string& source) {
  Lines lines(rest);
  const Index claimed = chunk_length(lines.next().value_or("")).value_or(0);
  std::optional<std::string_view> line = lines.next();
  while (line && !chunk_length(*line)) line = lines.next();
  const std::string_view chunk = rest.substr(0, line ? lines.start() : rest.size());
  rest.remove_prefix(chunk.size());
  const Index held =
      std::ssize(chunk) - (chunk.find('\n') == std::string_view::npos ? 0 : std::ranges::count(chunk, '\r'));
  if (claimed > held + 1 || claimed < std::ranges::count_if(chunk, [](char c) { return c > ' '; })) {
    fail<DataError>("{} is damaged or cut short: a chunk claims {} bytes, but has {}", source, claimed, chunk.size());
  }
  return chunk;
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Takes a Lua string from the start of `rest`, which is its quote.
std::string take_lua_string(std::string_view& rest) {
  std::string text;
  std::size_t at = 1;
  while (at < rest.size() && rest[at] != rest[0]) {
    char c = rest[at++];
    if (c == '\\' && at < rest.size()) {
      int code = 0;
      const std::size_t first = at;
      while (at < std::min(rest.size(), first + 3) && is_digit(rest[at])) code = 10 * code + (rest[at++] - '0');
      c = at > first ? static_cast<char>(code) : rest[at++];
    }
    text += c;
  }
  rest.remove_prefix(std::min(at + 1, rest.size()));
  return text;
}

// The string under the outer table's key `id`. The table is scanned, never run.
std::optional<std::string> find_id(std::string_view rest) {
  std::string key;
  for (int depth = 0; !rest.empty();) {
    const char c = rest.front();
    if (c == '"' || c == '\'') {
      std::string text = take_lua_string(rest);
      if (depth == 1 && key == "id=") return text;
      key += text;
      continue;
    }
    rest.remove_prefix(1);
    depth += c == '{' ? 1 : c == '}' ? -1 : 0;
    if (std::string_view("{},;").find(c) != std::string_view::npos) {
      key.clear();
    } else if (std::string_view("[] \t").find(c) == std::string_view::npos) {
      key += c;
    }
  }
  return std::nullopt;
}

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

NervLikelihood nerv_matrix_likelihood(const Bytes& bytes) {
  Lines lines(bytes.view);
  const std::vector<std::string_view> size = words_in(lines.next().value_or(""), 3);
  if (size.size() != 2) return NervLikelihood::no;
  const Index rows = parse_integer(size[0]).value_or(0);
  const Index cols = parse_integer(size[1]).value_or(0);
  if (rows < 1 || cols < 1 || cols > max_columns) return NervLikelihood::no;
  const std::vector<std::string_view> row = words_in(lines.next().value_or(""), cols + 1);
  if (std::ssize(row) != cols ||
      std::ranges::any_of(row, [](std::string_view word) { return word.starts_with('#'); })) {
    return NervLikelihood::no;
  }
  if (cols != 2) return NervLikelihood::yes;

  Index count = 1;
  while (count <= rows && lines.next()) ++count;
  const auto is_fraction = [](std::string_view word) { return parse_number(word) && !parse_integer(word); };
  const bool has_fractions = std::ranges::all_of(row, is_fraction);
  if (count == rows && has_fractions) return NervLikelihood::likely;
  return count == rows || (count < rows && has_fractions) ? NervLikelihood::perhaps : NervLikelihood::no;
}

std::unique_ptr<TableStorage> read_nerv_matrix(const Bytes& bytes) {
  std::istringstream text{std::string(bytes.view)};
  std::shared_ptr<const Matrix> matrix;
  try {
    matrix = std::make_shared<const Matrix>(read_text(text, Dtype::float64));
  } catch (const DataError& error) {
    const std::string_view cause = error.what();
    fail<DataError>("{}: {} (read as a NERV matrix, whose first line is its size)", bytes.source,
                    cause.substr(cause.find(' ') + 1));
  }
  if (std::string word; text >> word) {
    fail<DataError>("{} is too long: {} follows the {} x {} values that its first line calls for", bytes.source,
                    in_quotes(word), matrix->rows(), matrix->cols());
  }
  std::unique_ptr<TableStorage> storage = store_dense_array(
      {bytes.source, {host_data<char>(*matrix), matrix->bytes()}, matrix}, {'f', 8}, {matrix->rows(), matrix->cols()});
  storage->format = "NERV matrix";
  return storage;
}

bool is_nerv_chunks(const Bytes& bytes) {
  return chunk_length(Lines(bytes.view.substr(0, 64)).next().value_or("")).has_value();
}

NamedArrays open_nerv_chunks(const Bytes& bytes) {
  std::vector<std::string> ids;
  std::vector<std::string_view> payloads;
  std::set<std::string> seen;
  for (std::string_view rest = bytes.view; !without_spaces(rest).empty();) {
    const Index offset = rest.data() - bytes.view.data();
    const std::string_view chunk = take_chunk(rest, bytes.source);
    Lines lines(chunk);
    lines.next();
    const std::optional<std::string> id = find_id(lines.next().value_or(""));
    if (!id || !is_utf8(*id)) fail<DataError>("{} is damaged: the chunk at byte {} has no id", bytes.source, offset);
    if (!seen.insert(*id).second) fail<DataError>("{} has two chunks with the id {}", bytes.source, in_quotes(*id));
    ids.push_back(*id);
    payloads.push_back(chunk.substr(lines.end()));
  }
  return {bytes.source, ids, [=](const std::string& id) {
            return read_nerv_matrix({bytes.source + ":" + id, payloads[std::ranges::find(ids, id) - ids.begin()]});
          }};
}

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
    file.write(fmt::format("[{:013}]\n{}", chunk_header_bytes + body.size(), body));
  }
  file.commit();
}

}  // namespace tandem
