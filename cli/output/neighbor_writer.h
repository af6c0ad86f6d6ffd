#pragma once

#include <memory>
#include <optional>

#include "output/result_rows.h"
#include "tandem/neighbors/index.h"

namespace tandem::cli {

// Writes neighbours by their rows in the reference file. CSV has a line for each neighbour, and so do the arrays of a
// search by radius; the arrays of a search for k have a row for each query. A query with no neighbour gets one line,
// with row -1.
class NeighborWriter final : public RowSink {
 public:
  // Give `k` for a search for the k nearest. For a search by radius, give the `counts` of neighbours of each query.
  NeighborWriter(const std::filesystem::path& path, ResultRows reference, ResultRows queries, Index query_count,
                 std::optional<Index> k, const std::vector<Index>& counts, const Cluster& ranks);

  void write(Index first_query, std::span<const Matrix> found) override;
  void write_lists(Index first_query, const NeighborLists& lists);
  void commit() { writer_->commit(); }

 private:
  void write_rows(Index first_query, const Matrix& indices, const Matrix& distances);
  void put(std::vector<Matrix> parts, const Matrix& queries, const Matrix& rows);
  Matrix file_rows(const Matrix& rows) const;

  ResultRows reference_;
  ResultRows queries_;
  bool has_lines_;  // One for each neighbour, rather than a row for each query.
  Index kept_of_query_ = 0;
  Index kept_of_row_ = 0;
  Index written_ = 0;
  std::unique_ptr<ResultWriter> writer_;
};

}  // namespace tandem::cli
