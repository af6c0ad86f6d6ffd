#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/cluster/cluster.h"
#include "tandem/io/result.h"

// Files that the ranks of a cluster read and write together. "{rank}" in a path stands for each rank's number.

namespace TANDEM_PUBLIC tandem {

// A table of which each rank has some rows: a slice of one file, or a file of its own. Files per rank count as one
// file, laid end to end, and a file that no rank would read is a DataError.
class TableShare {
 public:
  TableShare(const std::filesystem::path& path, const TextOptions& options, const Cluster& cluster);

  // Applies choose_rows() to the whole file, and shares the rows anew. With a file per rank, the range is of each file.
  TableShare choose(std::string_view range, const std::vector<std::string>& conditions) const;

  // Keeps these of this rank's rows, which must rise, and numbers all ranks' rows anew. It is collective.
  TableShare keep(std::vector<Index> own_rows) const;

  const Table& own() const { return own_; }
  // Row numbers here run through the rows of all ranks, in the order of the ranks.
  Index rows() const { return starts_.back(); }
  Index first_own_row() const { return starts_[cluster_.rank()]; }
  Index file_row(Index row) const;
  // One column with the rows of all ranks. It is collective, and copies the text unless the rows are a slice of one file.
  Table whole_column(Index col) const;
  // The same for a column that goes with some rows, such as their labels.
  Table whole_column(const std::function<Table(const Table&)>& column_of) const;

 private:
  // A run of rows, from `row` on, that are consecutive in the file.
  struct Run {
    Index row, file_row;
  };

  void select(std::string_view range, const std::vector<std::string>& conditions);
  // Finds where each rank's rows start and, unless `all_` has them, where they are in the file.
  void number_rows();

  Cluster cluster_;
  bool is_own_file_;
  Table file_, own_;
  std::optional<Table> all_;  // The rows of all ranks, if this rank can read them itself.
  std::vector<Index> starts_;
  std::shared_ptr<const std::vector<Run>> runs_;
};

// Each rank writes its own `rows`, counting from 0, and all commit together. A path with "{rank}" gives each rank a file.
// Otherwise the first rank writes every row to one file, so a part's `texts` must cover the rows of every rank.
std::unique_ptr<ResultWriter> create_shared_result(const std::filesystem::path& path, std::optional<Index> rows,
                                                   std::vector<ResultPart> parts, const Cluster& cluster);

}  // namespace TANDEM_PUBLIC tandem
