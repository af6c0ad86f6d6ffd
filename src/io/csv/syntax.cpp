#include "io/csv/syntax.h"

#include <algorithm>

namespace tandem {
namespace {

constexpr std::size_t npos = std::string_view::npos;

std::string_view trimmed(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t'; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

}  // namespace

// Searches in windows, so that a file that lacks one kind of line end is not scanned to its end for every line.
std::size_t find_line_end(std::string_view text, std::size_t from) {
  constexpr std::size_t window = 1024;
  for (; from < text.size(); from += window) {
    const std::string_view part = text.substr(from, window);
    const std::size_t feed = part.find('\n');
    const std::size_t found = std::min(feed, part.substr(0, feed).find('\r'));
    if (found != npos) return from + found;
  }
  return text.size();
}

std::size_t skip_line_end(std::string_view text, std::size_t end) {
  return std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
}

std::size_t line_start(std::string_view text, std::size_t offset) {
  return text.substr(0, offset).find_last_of("\r\n") + 1;
}

std::string CsvField::text() const {
  if (!is_quoted) return std::string(raw);
  std::string text;
  for (std::size_t i = 0; i < raw.size(); i += raw[i] == '"' ? 2 : 1) text += raw[i];
  return text;
}

std::string_view FieldCursor::take_quoted(bool& is_closed) {
  const std::string_view rest(next_ + 1, end_);
  std::size_t close = rest.find('"');
  while (close != npos && rest.substr(close + 1).starts_with('"')) close = rest.find('"', close + 2);
  is_closed = close != npos;
  next_ = is_closed ? rest.data() + close + 1 : end_;
  return rest.substr(0, close);
}

CsvField FieldCursor::next() {
  CsvField field{.is_quoted = next_ != end_ && *next_ == '"'};
  bool is_closed = true;
  if (field.is_quoted) field.raw = trimmed(take_quoted(is_closed));

  const char* const start = next_;
  while (next_ != end_ && !ends_field(*next_)) ++next_;
  const std::string_view bare = trimmed({start, next_});
  if (field.is_quoted) {
    field.is_malformed = !is_closed || !bare.empty();
  } else {
    field.raw = bare;
  }
  skip_delimiter();
  return field;
}

std::size_t next_line(std::string_view text, std::size_t offset) {
  return skip_line_end(text, find_line_end(text, offset));
}

std::size_t line_number(std::string_view text, std::size_t offset) {
  std::size_t number = 1;
  for (std::size_t start = 0; start < offset; start = next_line(text, start)) ++number;
  return number;
}

}  // namespace tandem
