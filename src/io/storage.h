#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/bytes.h"
#include "tandem/io/table.h"

namespace tandem {

// Far above real data, and low enough that a false header cannot claim much memory.
constexpr Index max_columns = Index{1} << 22;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// All the cells of one file. A format implements this, and Table does the choosing and checking.
class Table::Storage {
 public:
  virtual ~Storage() = default;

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
  virtual std::string locate(Index row) const { return "row " + std::to_string(row); }
  // The same with zeros up to `count` columns, if the format may leave those out.
  virtual std::unique_ptr<Storage> widened(Index /*count*/) const { return nullptr; }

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
  std::function<std::unique_ptr<Storage>()> read_labels;  // Those that the file has beside the table, if any.
  bool is_text = false;
  std::optional<Matrix> matrix;  // All the cells, if they lie in memory as a matrix of `dtype`.
};

std::unique_ptr<Table::Storage> read_csv(Bytes bytes, const TextOptions& options);

bool is_npy(const Bytes& bytes);
std::unique_ptr<Table::Storage> read_npy(Bytes bytes);

bool is_idx(const Bytes& bytes);
std::unique_ptr<Table::Storage> read_idx(Bytes bytes);

bool is_mat(const Bytes& bytes);
// With no variable: Z, or y for labels, or else the only array of numbers.
std::unique_ptr<Table::Storage> read_mat(const std::filesystem::path& path, const std::string& variable,
                                         bool is_labels);

}  // namespace tandem
