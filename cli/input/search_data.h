#pragma once

#include "options/shared_options.h"
#include "output/neighbor_writer.h"

namespace tandem::cli {

struct SearchData {
  SavedIndex saved;
  ResultRows reference;
  ResultRows queries;
  std::optional<Table> query_features;  // Without them, the index's own rows are the queries.

  std::unique_ptr<RowSource> query_rows() const {
    return query_features ? saved.queries(*query_features) : saved.index.own_rows();
  }
};

// The arguments of a `neighbors` command, but for those on running and printing, and the data that they name.
class SearchJob {
 public:
  // A saved index has no reference table.
  struct Tables {
    std::optional<TableShare> reference, queries;
  };

  void declare(Parser& parser);
  // Otherwise it only saves an index.
  bool searches() const;
  // It also gives k its default.
  void check_usage();
  std::vector<std::filesystem::path> inputs() const { return {reference_path, query_path}; }

  Tables read(const Console& console) const;
  SearchData open(const Tables& tables, const ComputeOptions& compute, bool searches, const Console& console) const;
  SearchOptions options(ProgressCallback progress) const { return {query_path.empty(), std::move(progress), radius}; }

  std::filesystem::path reference_path, query_path, output, index_path;
  std::optional<Index> k;
  std::optional<double> radius;
  bool counts_only = false;

 private:
  SearchData build_index(const TableShare& reference_share, const TableShare& query_share,
                         const ComputeOptions& compute, bool searches, const Console& console) const;
  SearchData open_index(const std::optional<TableShare>& queries, const ComputeOptions& compute) const;
  void check_settled_by(const SavedIndex& saved) const;
  Table find_query_features(const Table& queries, const ColumnKeys& keys) const;

  IndexOptions index_options_;
  Scale scale_ = Scale::none;
  std::vector<std::string> query_columns_;
  std::string query_rows_;
  std::vector<std::string> query_where_;
  DataOptions data_;
};

}  // namespace tandem::cli
