#pragma once

#include <memory>
#include <optional>

#include "options/search_arguments.h"
#include "output/context.h"
#include "output/result_rows.h"
#include "tandem/model/saved_index.h"

namespace tandem::cli {

struct SearchTables {
  std::optional<TableShare> reference;  // Absent if REFERENCE is a saved index.
  std::optional<TableShare> queries;    // Absent if each row is searched among the others.
};

// An index on its device, with the queries to search it for.
struct SearchData {
  SavedIndex saved;
  ResultRows reference;
  ResultRows queries;
  std::optional<Table> query_features;  // Absent if a saved index's own rows are the queries.

  std::unique_ptr<RowSource> query_rows() const {
    return query_features ? saved.queries(*query_features) : saved.index.own_rows();
  }
};

// Reading is apart from prepare_search(), since `compare` prepares two searches and a pipe can be read only once.
SearchTables read_search_tables(const SearchArguments& arguments, const Context& context);

// Builds the index of the reference table, or opens the saved one.
SearchData prepare_search(const SearchArguments& arguments, const SearchTables& tables, const ComputeOptions& compute,
                          const Context& context);

// Builds an index of the `features` of `table`, on the device that suits a search for the k nearest to `queries`.
SavedIndex index_with_progress(const Table& table, const Table& features, const DataOptions& data, Scale scale,
                               IndexOptions options, const ComputeOptions& compute, const Table& queries, Index k,
                               const Context& context);

}  // namespace tandem::cli
