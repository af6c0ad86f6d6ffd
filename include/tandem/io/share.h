#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/cluster/cluster.h"
#include "tandem/io/result.h"

// Files that the ranks of a cluster read and write together. "{rank}" in a path stands for each one's number.

namespace TANDEM_PUBLIC tandem {

// A table of which each rank has some rows: a slice of one file, or its own file. Such files count as one, laid end
// to end, and one that no rank would read is a DataError.
class TableShare {
 public:
  TableShare(const std::filesystem::path& path, const TextOptions& options, const Cluster& cluster);

  // As choose_rows() does, from all rows of the file. A range is of each rank's own file, if it has one.
  TableShare choose(std::string_view range, const std::vector<std::string>& conditions) const;

  const Table& own() const { return own_; }
  // Rows are numbered among those that all ranks have.
  Index rows() const { return starts_.back(); }
  Index first_own_row() const { return starts_[cluster_.rank()]; }
  Index file_row(Index row) const;
  // One column for all of those rows. It is collective, and unless they are one stretch of one file it copies the text.
  Table whole_column(Index col) const;

 private:
  // Rows from `row` on follow each other in the file.
  struct Run {
    Index row, file_row;
  };

  void select(std::string_view range, const std::vector<std::string>& conditions);

  Cluster cluster_;
  bool is_own_file_;
  Table file_, own_;
  std::optional<Table> all_;  // If this rank can read every row.
  std::vector<Index> starts_;
  std::shared_ptr<const std::vector<Run>> runs_;
};

// Each rank writes its own `rows`, counting from 0, and all commit together. They go to its own file if the path is one
// per rank. Otherwise the first rank writes one file with all, so a part's texts must be those of every rank.
std::unique_ptr<ResultWriter> create_shared_result(const std::filesystem::path& path, std::optional<Index> rows,
                                                   std::vector<ResultPart> parts, const Cluster& cluster);

}  // namespace TANDEM_PUBLIC tandem
