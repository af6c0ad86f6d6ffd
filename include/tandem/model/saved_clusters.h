#pragma once

#include "tandem/model/saved_index.h"
#include "tandem/spatial/hdbscan.h"

namespace TANDEM_PUBLIC tandem {

// HDBSCAN's clusters of a table's rows, with what turns another table's rows into its queries.
struct SavedClusters {
  SavedIndex rows;
  Hdbscan clusters;  // Of rows.index.
  // A negative label for each of the table's rows that the index leaves out, in order. It may be empty.
  std::vector<Index> left_out_labels = {};

  // Finds the features as SavedIndex::queries() does.
  Memberships predict(const Table& new_rows, const ProgressCallback& progress = {}) const;

  // Files, whose layout is in docs/models.md. A loaded index is on the CPU. SavedIndex::load() opens them too.
  static SavedClusters load(const std::filesystem::path& path);
  void save(const std::filesystem::path& path) const;
  // Loading and saving with the file's content in memory.
  static SavedClusters from_bytes(std::string_view bytes);
  std::string to_bytes() const;
};

}  // namespace TANDEM_PUBLIC tandem
