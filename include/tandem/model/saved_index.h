#pragma once

#include <filesystem>

#include "tandem/io/choose.h"
#include "tandem/model/compute.h"
#include "tandem/model/scaling.h"
#include "tandem/neighbors/index.h"

namespace tandem {

// An index with all that it takes to search it for the rows of another file.
struct SavedIndex {
  NeighborIndex index;
  ColumnKeys features;
  Scaling scaling;
  std::vector<Index> file_rows = {};  // Of each of the index's rows in its file. Empty if they are 0, 1, 2 ...

  void save(const std::filesystem::path& path) const;
  std::string to_bytes() const;
  // On the CPU, where it is searched in the file's own mapped pages.
  static SavedIndex load(const std::filesystem::path& path);
  static SavedIndex from_bytes(std::string_view bytes);
};

// Whether `path` is a regular file that starts as a saved index does.
bool is_index_file(const std::filesystem::path& path);

// The precision to search in: the data's, unless the options or the metric say otherwise.
Dtype search_dtype(const ComputeOptions& compute, const IndexOptions& options, Dtype of_data, Scale scale);

// Scales the features and builds their index, in the precision and on the device that suit a search for the k nearest
// to `queries`, which may have no rows. Its `file_rows` are left empty.
SavedIndex index_features(const Table& features, Scale scale, const IndexOptions& options,
                          const ComputeOptions& compute, const Table& queries, Index k);

// The index on the device that the options choose for that many queries. Its dtype cannot change.
NeighborIndex place_index(const NeighborIndex& index, const ComputeOptions& options, Index queries, Index k);

}  // namespace tandem
