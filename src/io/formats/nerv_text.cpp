// NERV's text matrices, "ROWS COLS" and then the values, and its files of such matrices in chunks. A chunk is its whole
// length in brackets, a line with a Lua table that has its id, and then the matrix.

#include <set>
#include <sstream>

#include "io/bytes/text.h"
#include "io/csv/lines.h"
#include "io/formats.h"
#include "io/formats/file_format.h"
#include "io/storage/array_storage.h"

namespace tandem {
namespace {

// An editor may have changed the line ends, so a chunk runs to the next header, and its length is only checked.
std::string_view take_chunk(std::string_view& rest, const std::string& source) {
  Lines lines(rest);
  const Index claimed = nerv_chunk_length(lines.next().value_or("")).value_or(0);
  std::optional<std::string_view> line = lines.next();
  while (line && !nerv_chunk_length(*line)) line = lines.next();
  const std::string_view chunk = rest.substr(0, line ? lines.start() : rest.size());
  rest.remove_prefix(chunk.size());
  const Index held =
      std::ssize(chunk) - (chunk.find('\n') == std::string_view::npos ? 0 : std::ranges::count(chunk, '\r'));
  if (claimed > held + 1 || claimed < std::ranges::count_if(chunk, [](char c) { return c > ' '; })) {
    fail<DataError>("{} is damaged or cut short: a chunk claims {} bytes, but has {}", source, claimed, chunk.size());
  }
  return chunk;
}

// Removes a Lua string from `rest`, which starts with its quote. An escape is up to three digits, or one character.
std::string take_lua_string(std::string_view& rest) {
  std::string text;
  std::size_t at = 1;
  while (at < rest.size() && rest[at] != rest[0]) {
    char c = rest[at++];
    if (c == '\\' && at < rest.size()) {
      const std::string_view next = rest.substr(at, 3);
      const std::string_view digits = next.substr(0, next.find_first_not_of("0123456789"));
      c = static_cast<char>(parse_integer(digits).value_or(rest[at]));
      at += std::max<std::size_t>(digits.size(), 1);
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
  Matrix matrix;
  try {
    matrix = read_text(text, Dtype::float64);
  } catch (const DataError& error) {
    const std::string_view cause = error.what();
    fail<DataError>("{}: {} (read as a NERV matrix, whose first line is its size)", bytes.source,
                    cause.substr(cause.find(' ') + 1));
  }
  if (std::string word; text >> word) {
    fail<DataError>("{} is too long: {} follows the {} x {} values that its first line calls for", bytes.source,
                    in_quotes(word), matrix.rows(), matrix.cols());
  }
  std::unique_ptr<TableStorage> storage = store_matrix(bytes.source, matrix);
  storage->format = "NERV matrix";
  storage->takes_encoding = true;
  return storage;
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

}  // namespace tandem
