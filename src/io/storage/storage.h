#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/fail.h"
#include "core/mapped_file.h"
#include "io/bytes/bytes.h"
#include "tandem/matrix/matrix.h"

namespace tandem {

// Far above real data, and low enough that a false header cannot claim much memory.
constexpr Index max_columns = Index{1} << 22;
constexpr std::size_t max_line_bytes = 1 << 27;
constexpr Index max_header_bytes = 100'000'000;  // As in safetensors' own reader.

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// All the cells of one file. Each format implements this class, and Table does the selecting and checking.
class TableStorage {
 public:
  virtual ~TableStorage() = default;

  // Sets values[col] for at least each wanted column, to NaN if it is no number. The default serves sparse formats.
  virtual void read_numbers(Index row, std::span<const std::uint8_t> /*wanted*/, double* values) const {
    std::fill_n(values, cols, 0);
    read_stored(row, [&](Index col, double value) { values[col] = value; });
  }
  // Sets texts[col] for each wanted column. The text need not be valid UTF-8.
  virtual void read_texts(Index row, std::span<const std::uint8_t> wanted, std::string* texts) const {
    for (Index col = 0; col < cols; ++col) {
      if (wanted[col] != 0) texts[col] = read_text(row, col);
    }
  }
  // One cell, at a cost that need not grow with the number of columns.
  virtual std::string read_text(Index row, Index col) const = 0;
  // If `is_sparse`, calls take(col, value) for each cell that the file stores of the row.
  virtual void read_stored(Index /*row*/, const std::function<void(Index, double)>& /*take*/) const {}
  virtual std::string locate(Index row) const { return "row " + std::to_string(row); }
  // Implements Table::resized(). Gives null if the table is to stay as it is.
  virtual std::unique_ptr<TableStorage> resized(Index /*count*/, std::optional<Index> /*index_base*/) const {
    return nullptr;
  }
  // A hint that these rows have been read, and need not stay in memory.
  virtual void release(Index /*first_row*/, Index /*last_row*/) const {}

  // Has require_unchanged() watch the file of these bytes, if it is mapped. The storage must keep the bytes alive.
  void track_mapping(const Bytes& bytes) {
    if (const MappedFile* const file = mapping_at(bytes.view.data())) mappings.push_back(file);
  }

  void require_unchanged() const {
    for (const MappedFile* file : mappings) file->require_unchanged();
  }

  std::vector<const MappedFile*> mappings;
  std::string source;
  std::string format;
  std::vector<std::string> notes;
  std::vector<std::string> names;
  Index rows = 0;
  Index cols = 0;
  Dtype dtype = Dtype::float64;
  bool holds_images = false;
  bool is_planar = false;
  std::vector<Index> row_shape;
  std::optional<Index> index_base;
  Index dropped_columns = 0;
  std::vector<std::string> variables;
  std::function<std::unique_ptr<TableStorage>()> read_labels, read_weights;  // Null unless the file has those arrays.
  std::vector<Index> default_features;  // Such as x, y and z of a PLY file. Empty means all columns.
  bool is_text = false;  // Whether the cells are parsed as fields of text, which a PLY file's may also be.
  bool takes_encoding = false, takes_delimiter = false;  // Which of the TextOptions apply to the format.
  bool is_sparse = false;
  std::optional<Matrix> matrix;  // All the cells, if they lie in memory as a matrix of `dtype`.
};

[[noreturn]] inline void fail_for_long_line(const std::string& source, std::size_t line) {
  fail<DataError>("{}, line {}: the line is longer than the limit of {}", source, line, describe_bytes(max_line_bytes));
}

[[noreturn]] inline void fail_for_unknown_format(const std::string& source) {
  fail<DataError>("{} is not UTF-8 text or a format that Tandem knows; if it is UTF-16 text, pass --encoding utf-16",
                  source);
}

[[noreturn]] inline void fail_for_long_header(const std::string& source) {
  fail<DataError>("{}: the header is longer than the limit of {} bytes", source, max_header_bytes);
}

}  // namespace tandem
