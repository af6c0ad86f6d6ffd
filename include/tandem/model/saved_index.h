#pragma once

#include <filesystem>

#include "tandem/model/compute.h"
#include "tandem/model/preprocessor.h"
#include "tandem/neighbors/index.h"

namespace TANDEM_PUBLIC tandem {

// An index of a table's rows, with the preprocessor that turns another table's rows into its queries.
struct SavedIndex {
  NeighborIndex index;
  Preprocessor preprocessor;
  std::vector<Index> file_rows = {};  // For each row of the index, its number in the file. Empty means 0, 1, 2 ...

  // Encodes and scales rows for searching. The features are found by name if the table has all their names; otherwise
  // it must have just the features, in order. Reading the result throws DataError if the index's dtype would round a
  // column of whole numbers.
  std::unique_ptr<RowSource> queries(const Table& rows) const;

  // Files, whose layout is in docs/models.md. A loaded index is on the CPU. A large file stays mapped, and searching
  // throws if the file has since been overwritten in place.
  static SavedIndex load(const std::filesystem::path& path);
  void save(const std::filesystem::path& path) const;
  // Loading and saving with the file's content in memory.
  static SavedIndex from_bytes(std::string_view bytes);
  std::string to_bytes() const;
};

// Builds the index of a table. The features that `categorical` names, or that have the type category, are categories,
// and the rest are scaled. The dtype and the device suit a search for the k nearest rows to `queries`, which may have no
// rows. The periods in `options.box` are in the features' own units. `options.column_weights` has one for each feature,
// and applies after scaling. For haversine, names such as ra and dec say which is the latitude. A missing value is a
// DataError: give the rows without_missing(), which keep their numbers.
SavedIndex index_table(const Table& features, const std::vector<std::string>& categorical, Scale scale,
                       const IndexOptions& options, const ComputeOptions& compute, const Table& queries, Index k);

}  // namespace TANDEM_PUBLIC tandem
