#pragma once

#include <filesystem>

#include "tandem/io/choose.h"
#include "tandem/model/compute.h"
#include "tandem/model/scaling.h"
#include "tandem/neighbors/index.h"

namespace TANDEM_PUBLIC tandem {

// An index with all that it takes to search it for the rows of another file.
struct SavedIndex {
  NeighborIndex index;
  ColumnKeys features;
  Scaling scaling;
  std::vector<Index> file_rows = {};  // Of each of the index's rows in its file. Empty if they are 0, 1, 2 ...
  // Empty, or for each feature its values if it is a category. The index has a column of 0 and 1 for each in its place.
  std::vector<std::vector<std::string>> categories = {};

  // Rows of just the features, as the index takes them. Whole numbers that this would round are a DataError.
  std::unique_ptr<RowSource> queries(const Table& rows) const;

  void save(const std::filesystem::path& path) const;
  std::string to_bytes() const;
  // On the CPU. A large file stays mapped, and a search is an error if it has been overwritten in place since.
  static SavedIndex load(const std::filesystem::path& path);
  static SavedIndex from_bytes(std::string_view bytes);
};

// Scales the features and builds their index, in the precision and on the device that suit a search for the k nearest
// to `queries`, which may have no rows. Its `file_rows` are left empty. A box is in the features' own units, and for
// haversine their names, such as ra and dec, say which is the latitude.
// The features named in `categorical` are categories.
SavedIndex index_table(const Table& features, const std::vector<std::string>& categorical, Scale scale,
                       const IndexOptions& options, const ComputeOptions& compute, const Table& queries, Index k);

}  // namespace TANDEM_PUBLIC tandem
