#include <algorithm>
#include <charconv>
#include <cmath>
#include <istream>
#include <ostream>

#include "core/dispatch.h"
#include "core/words.h"
#include "matrix/matrix.h"
#include "tandem/core/internal/numbers.h"

namespace tandem {
namespace {

void write_rows(std::ostream& out, const Matrix& matrix) {
  const Matrix host = matrix.to(Device());
  with_element_type(host.dtype(), [&]<class T>() {
    for (Index row = 0; row < host.rows(); ++row) {
      std::string line;
      for (const T value : host.row(row).values<T>()) line += fmt::format("{} ", value);
      if (!line.empty()) line.pop_back();
      out << line << '\n';
    }
  });
}

// C's hexadecimal notation for reals, such as -0x1.8p3.
template <std::floating_point T>
std::optional<T> parse_hexadecimal(std::string_view word) {
  const T sign = word.starts_with('-') ? -1 : 1;
  if (word.starts_with('-') || word.starts_with('+')) word.remove_prefix(1);
  if (!equal_ignoring_case(word.substr(0, 2), "0x") || word.substr(2).starts_with('-')) return std::nullopt;
  T value = 0;
  const auto [end, error] = std::from_chars(word.begin() + 2, word.end(), value, std::chars_format::hex);
  return error == std::errc{} && end == word.end() ? std::optional(sign * value) : std::nullopt;
}

template <class T>
T parse_value(std::string_view word) {
  std::optional<T> value;
  if constexpr (std::is_floating_point_v<T>) {
    value = parse_number<T>(word);
    if (!value) value = parse_hexadecimal<T>(word);
    // Digits that overflow are an error, but the word "inf" is not.
    if (value && std::isinf(*value) && word.find_first_of("iI") == std::string_view::npos) value.reset();
  } else {
    value = parse_integer<T>(word.substr(word.starts_with('+') && !word.starts_with("+-") ? 1 : 0));
  }
  if (!value) {
    std::string shown(word.substr(0, 48));
    std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
    fail<DataError>("read_text: '{}' is not a number that fits {}", shown, to_string(dtype_of<T>));
  }
  return *value;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Matrix& matrix) {
  write_rows(out, matrix);
  return out << '[' << describe(matrix) << ']';
}

void write_text(std::ostream& out, const Matrix& matrix) {
  out << fmt::format("{} {}\n", matrix.rows(), matrix.cols());
  write_rows(out, matrix);
}

Matrix read_text(std::istream& in, Dtype dtype) {
  std::string rows_word;
  std::string cols_word;
  if (!(in >> rows_word >> cols_word)) fail<DataError>("read_text: the text must start with the row and column counts");
  const auto rows = parse_value<Index>(rows_word);
  const auto cols = parse_value<Index>(cols_word);
  Index size = 0;
  if (rows < 0 || cols < 0 || __builtin_mul_overflow(rows, cols, &size)) {
    fail<DataError>("read_text: a matrix cannot be {} x {}", rows, cols);
  }
  return with_element_type(dtype, [&]<class T>() {
    std::vector<T> values;  // Grows with the text, since the counts may be wrong.
    for (std::string word; std::ssize(values) < size && in >> word;) values.push_back(parse_value<T>(word));
    if (std::ssize(values) < size) {
      fail<DataError>("read_text: the text ends after {} of {} x {} values", values.size(), rows, cols);
    }
    return Matrix(rows, cols, values);
  });
}

}  // namespace tandem
