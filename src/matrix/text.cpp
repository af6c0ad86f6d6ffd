#include <algorithm>
#include <charconv>
#include <istream>
#include <ostream>

#include "core/dispatch.h"
#include "matrix/access.h"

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

// Takes C's notations, whatever the locale: from_chars lacks only the plus sign and the "0x".
template <class T>
T parse_number(const std::string& word) {
  const bool is_negative = word.starts_with('-');
  const std::string_view digits = std::string_view(word).substr(is_negative || word.starts_with('+') ? 1 : 0);
  const char* end = word.data() + word.size();
  T value = 0;
  std::from_chars_result result = std::from_chars(is_negative ? word.data() : digits.data(), end, value);
  if constexpr (std::is_floating_point_v<T>) {
    if (digits.starts_with("0x") || digits.starts_with("0X")) {
      result = std::from_chars(digits.data() + 2, end, value, std::chars_format::hex);
      if (is_negative) value = -value;
    }
  }
  const bool has_two_signs = digits.starts_with('-') || digits.starts_with("0x-") || digits.starts_with("0X-");
  if (result.ec != std::errc{} || result.ptr != end || has_two_signs) {
    std::string shown = word.substr(0, 48);
    std::ranges::replace_if(shown, [](char c) { return c < ' ' || c > '~'; }, '?');
    fail<DataError>("read_text: '{}' is not a number that fits {}", shown, to_string(dtype_of<T>));
  }
  return value;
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
  const auto rows = parse_number<Index>(rows_word);
  const auto cols = parse_number<Index>(cols_word);
  Index size = 0;
  if (rows < 0 || cols < 0 || __builtin_mul_overflow(rows, cols, &size)) {
    fail<DataError>("read_text: a matrix cannot be {} x {}", rows, cols);
  }
  return with_element_type(dtype, [&]<class T>() {
    std::vector<T> values;  // Grows with the text, since the counts may be wrong.
    for (std::string word; std::ssize(values) < size && in >> word;) values.push_back(parse_number<T>(word));
    if (std::ssize(values) < size) {
      fail<DataError>("read_text: the text ends after {} of {} x {} values", values.size(), rows, cols);
    }
    return Matrix(rows, cols, values);
  });
}

}  // namespace tandem
