#pragma once

#include <string>
#include <string_view>

// Lines and fields as RFC 4180 has them, with any line end and with spaces around fields ignored.

namespace tandem {

constexpr bool is_line_end(char c) { return c == '\n' || c == '\r'; }

struct CsvField {
  std::string_view raw;  // The text within the quotes, if there are any.
  bool is_quoted = false;
  bool is_malformed = false;  // The quote is never closed, or text follows the closing quote.

  std::string text() const;
};

// Walks through the fields of the record at the start of `text`.
class FieldCursor {
 public:
  FieldCursor(std::string_view text, char delimiter)
      : next_(text.data()), end_(text.data() + text.size()), delimiter_(delimiter) {
    skip_padding();
  }

  bool has_next() const { return has_next_; }
  CsvField next();

  // The start of the next field or, after the last one, the end of the record.
  const char* position() const { return next_; }

  // Takes the text up to `stop` as the next field, if a field does end there.
  bool skip_to(const char* stop) {
    if (stop != end_ && !ends_field(*stop)) return false;
    next_ = stop;
    skip_delimiter();
    return true;
  }

 private:
  bool is_padding(char c) const { return c == ' ' || (c == '\t' && delimiter_ != '\t'); }
  bool ends_field(char c) const { return c == delimiter_ || is_line_end(c) || (c == '\t' && delimiter_ == ' '); }
  bool is_at_record_end() const { return next_ == end_ || is_line_end(*next_); }

  void skip_padding() {
    while (next_ != end_ && is_padding(*next_)) ++next_;
  }

  void skip_delimiter() {
    has_next_ = !is_at_record_end();
    if (!has_next_) return;
    ++next_;
    skip_padding();
    if (delimiter_ == ' ') has_next_ = !is_at_record_end();
  }

  std::string_view take_quoted(bool& is_closed);

  const char* next_;
  const char* end_;
  char delimiter_;
  bool has_next_ = true;
};

// The end of the line that holds `from`, regardless of quotes.
std::size_t find_line_end(std::string_view text, std::size_t from);

// The start of the line after the one that ends at `end`.
std::size_t skip_line_end(std::string_view text, std::size_t end);

// The start of the line that holds `offset`, regardless of quotes.
std::size_t line_start(std::string_view text, std::size_t offset);

// The start of the first line after the one that holds `offset`, regardless of quotes.
std::size_t next_line(std::string_view text, std::size_t offset);

// The number, from 1, of the line that starts at `offset`. It scans the text, so it is for messages only.
std::size_t line_number(std::string_view text, std::size_t offset);

}  // namespace tandem
