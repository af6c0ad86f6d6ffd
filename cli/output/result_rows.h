#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "tandem/io/share.h"
#include "tandem/report/internal/html.h"

namespace tandem::cli {

// The input rows that a result refers to, numbered among all ranks: where each is in its file, and its --keep columns.
struct ResultRows {
  struct KeptColumn {
    std::string name;
    Table texts;
  };

  std::function<Index(Index)> file_row;
  Index first_own_row = 0;  // This rank's first row.
  std::vector<KeptColumn> kept = {};
  Index first_kept_row = 0;  // The row at which the kept columns' texts start.

  // Adds a part to a result for each kept column, and returns how many there are.
  Index add_kept_parts(std::vector<ResultPart>& parts, const std::string& prefix) const;
  // The matrix to write to each kept part, for this rank's rows own_row(0) to own_row(count - 1).
  Matrix kept_rows(Index count, const std::function<Index(Index)>& own_row) const;
  Index own_file_row(Index row) const { return file_row(first_own_row + row); }
};

// The rows of a table, for a result in which any rank's rows may appear, as neighbours do. If each rank writes only its
// own rows, give the `output`: with a file for each rank, the kept columns then need not be gathered.
ResultRows result_rows(const TableShare& share, const std::vector<std::string>& keep,
                       const std::filesystem::path& output = {});

// Writes a whole result, with a matrix for each part. Each rank gives its own rows.
void write_columns(const std::filesystem::path& path, std::vector<ResultPart> parts, const std::vector<Matrix>& columns,
                   const Cluster& ranks);

// A column with a value for each of this rank's rows.
struct RowValues {
  std::string heading;
  Matrix values;
};

// Writes a line for each of this rank's rows: its number in its file, its values, and its kept columns.
void write_row_values(const std::filesystem::path& path, const ResultRows& rows, const std::string& row_heading,
                      const std::vector<RowValues>& all, const Cluster& ranks);

// Adds the histogram of a `quantity` that each row has, and a table of the most unusual rows with their kept columns and
// features.
void add_distribution_section(Page& page, const std::string& title, const std::string& quantity,
                              const Distribution& distribution, const ResultRows& rows,
                              const std::optional<Table>& features);

// The free bytes on the disk that this rank writes `output` to. A pipe has no limit.
std::size_t room_for(const std::filesystem::path& output, const Cluster& ranks);

// A sink that hands each block of results to a function.
template <class Write>
class FunctionSink final : public RowSink {
 public:
  explicit FunctionSink(Write write) : write_(std::move(write)) {}
  void write(Index first_row, std::span<const Matrix> parts) override { write_(first_row, parts); }

 private:
  Write write_;
};

// A column of int64 that holds value(0) to value(rows - 1).
template <class Value>
Matrix index_column(Index rows, const Value& value) {
  Matrix column(rows, 1, Dtype::int64);
  Index row = 0;
  for (Index& cell : column.values<Index>()) cell = value(row++);
  return column;
}

}  // namespace tandem::cli
