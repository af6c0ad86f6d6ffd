#pragma once

#include "options/shared_options.h"
#include "output/result_rows.h"
#include "tandem/model/saved_index.h"

namespace tandem::cli {

// Writes a line for each row of a side: its number in its file, its value, and its kept columns.
void write_row_values(const std::filesystem::path& path, const ResultRows& side, const std::string& row_name,
                      const std::string& name, const Matrix& values);

// Writes neighbours by their rows in the file. CSV has a line for each, as do the arrays of lists; the arrays of
// k neighbours have a row for each query. A query with no neighbour gets one line, with row -1.
class NeighborWriter final : public RowSink {
 public:
  // `counts` are the lengths of the lists, if it is lists that are written.
  NeighborWriter(const std::filesystem::path& path, ResultRows reference, ResultRows queries, Index query_count,
                 std::optional<Index> k, const std::vector<Index>& counts);

  void write(Index first_query, std::span<const Matrix> found) override;
  void write_lists(Index first_query, const NeighborLists& lists);
  void commit();

 private:
  void write_rows(Index first_query, const Matrix& indices, const Matrix& distances);
  void put(std::vector<Matrix> parts, const Matrix& queries, const Matrix& rows);
  Matrix file_rows(const Matrix& rows) const;

  ResultRows reference_;
  ResultRows queries_;
  bool has_lines_;
  Index kept_of_query_ = 0;
  Index kept_of_row_ = 0;
  Index written_ = 0;
  std::unique_ptr<ResultWriter> writer_;
};

}  // namespace tandem::cli
