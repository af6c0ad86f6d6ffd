#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "io/csv/syntax.h"

// Lines and words, for the text formats that have no quotes.

namespace tandem {

// Removes the first word from `text` and returns it. The result is empty if no word is left.
inline std::string_view take_word(std::string_view& text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || is_line_end(c); };
  std::size_t begin = 0;
  while (begin < text.size() && is_space(text[begin])) ++begin;
  std::size_t end = begin;
  while (end < text.size() && !is_space(text[end])) ++end;
  const std::string_view word = text.substr(begin, end - begin);
  text.remove_prefix(end);
  return word;
}

// The first `most` words of `text`.
inline std::vector<std::string_view> words_in(std::string_view text, std::size_t most) {
  std::vector<std::string_view> words;
  for (std::string_view word; words.size() < most && !(word = take_word(text)).empty();) words.push_back(word);
  return words;
}

class Lines {
 public:
  explicit Lines(std::string_view text) : text_(text) {}

  // The next line that is not blank, without its line end.
  std::optional<std::string_view> next() {
    while (next_ < text_.size()) {
      start_ = std::exchange(next_, next_line(text_, next_));
      std::string_view line = text_.substr(start_, next_ - start_);
      while (!line.empty() && is_line_end(line.back())) line.remove_suffix(1);
      if (line.find_first_not_of(" \t") != std::string_view::npos) return line;
    }
    return std::nullopt;
  }

  // The place of the line that next() last returned. end() is past its line end.
  std::size_t start() const { return start_; }
  std::size_t end() const { return next_; }
  std::size_t number() const { return line_number(text_, start_); }

 private:
  std::string_view text_;
  std::size_t start_ = 0, next_ = 0;
};

}  // namespace tandem
