#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/mapped_file.h"
#include "io/bytes/bytes.h"
#include "tandem/io/table.h"

namespace tandem {

// Far above real data, and low enough that a false header cannot claim much memory.
constexpr Index max_columns = Index{1} << 22;
constexpr std::size_t max_line_bytes = 1 << 27;
constexpr Index max_header_bytes = 100'000'000;  // As in safetensors' own reader.

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// All the cells of one file. A format implements this, and Table does the choosing and checking.
class TableStorage {
 public:
  virtual ~TableStorage() = default;

  // Sets values[col] for at least each wanted column; to NaN where the cell is no number.
  virtual void read_numbers(Index row, std::span<const std::uint8_t> wanted, double* values) const = 0;
  // The same for text, which need not be valid UTF-8.
  virtual void read_texts(Index row, std::span<const std::uint8_t> wanted, std::string* texts) const {
    for (Index col = 0; col < cols; ++col) {
      if (wanted[col] != 0) texts[col] = read_text(row, col);
    }
  }
  // One cell, at a cost that need not grow with the number of columns.
  virtual std::string read_text(Index row, Index col) const = 0;
  // If `is_sparse`: calls take(col, value) for the cells that the row states.
  virtual void read_stored(Index /*row*/, const std::function<void(Index, double)>& /*take*/) const {}
  virtual std::string locate(Index row) const { return "row " + std::to_string(row); }
  // As Table::resized(), or null if the format does not leave out columns.
  virtual std::unique_ptr<TableStorage> resized(Index /*count*/, std::optional<Index> /*index_base*/) const {
    return nullptr;
  }
  // These rows have been read, and need not stay in memory.
  virtual void release(Index /*first_row*/, Index /*last_row*/) const {}

  // Says that cells are read from these bytes, which the storage keeps alive.
  void track_mapping(const Bytes& bytes) {
    if (const MappedFile* const file = mapping_at(bytes.view.data())) mappings.push_back(file);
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
  Index columns_cut = 0;
  std::vector<std::string> variables;
  std::function<std::unique_ptr<TableStorage>()> read_labels, read_weights;  // If the file has them beside the table.
  std::vector<Index> default_features;
  bool is_text = false;
  bool is_sparse = false;
  std::optional<Matrix> matrix;  // All the cells, if they lie in memory as a matrix of `dtype`.
};

void merge(ColumnSummary& total, const ColumnSummary& part);

[[noreturn]] void fail_for_long_line(const std::string& source, std::size_t line);
[[noreturn]] void fail_for_unknown_format(const std::string& source);
[[noreturn]] void fail_for_long_header(const std::string& source);

}  // namespace tandem
