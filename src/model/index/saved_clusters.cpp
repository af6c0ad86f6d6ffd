// Clusters as metadata and tensors. docs/models.md has the layout, which every later release must read.

#include "tandem/model/internal/saved_clusters.h"

#include "core/fail.h"
#include "model/index/saved_index.h"

namespace tandem {
namespace {

// Readers lay the labels out by these rows, so each must have a place of its own in the table.
void require_rows_fit(const SavedClusters& saved) {
  const std::vector<Index>& rows = saved.rows.file_rows;
  const std::vector<Index>& left_out = saved.left_out_labels;
  const Index count = saved.clusters.index().rows();
  const Index end = left_out.empty() ? INT64_MAX : count + std::ssize(left_out);
  const bool are_placed = rows.empty() || (std::ssize(rows) == count && rows.front() >= 0 && rows.back() < end &&
                                           std::ranges::adjacent_find(rows, std::greater_equal()) == rows.end());
  if (saved.rows.index.rows() != count || !are_placed ||
      std::ranges::any_of(left_out, [](Index label) { return label >= 0; })) {
    fail<DataError>("the clusters' rows do not fit together");
  }
}

TensorFile clusters_file(const SavedClusters& saved) {
  require_rows_fit(saved);
  TensorFile file = index_file(saved.rows);
  file.metadata["kind"] = "clusters";
  IndexArrays arrays = saved.clusters.arrays();
  file.metadata.merge(arrays.metadata);
  file.tensors.merge(arrays.tensors);
  file.tensors["left_out_labels"] = Matrix(1, std::ssize(saved.left_out_labels), saved.left_out_labels);
  return file;
}

SavedClusters read_clusters(const Bytes& bytes, std::optional<Angles> angles = {}) {
  const StoredReader reader{read_safetensors(bytes)};
  try {
    reader.require_kind("clusters");
    const SavedIndex rows = saved_index_in(reader, angles, bytes.source);
    SavedClusters saved{rows, Hdbscan(rows.index, IndexArrays{reader.content.metadata, reader.content.tensors}),
                        reader.tensor("left_out_labels").to_vector<Index>()};
    require_rows_fit(saved);
    return saved;
  } catch (const Error& error) {
    fail<DataError>("cannot use {} as clusters: {}", bytes.source, error.what());
  }
}

}  // namespace

Memberships SavedClusters::predict(const Table& new_rows, const ProgressCallback& progress) const {
  return clusters.with_index(rows.index).predict(*rows.queries(new_rows), progress);
}

void SavedClusters::save(const std::filesystem::path& path) const { write_safetensors(path, clusters_file(*this)); }
std::string SavedClusters::to_bytes() const { return safetensors_bytes(clusters_file(*this)); }
SavedClusters SavedClusters::load(const std::filesystem::path& path) { return read_clusters(load_bytes(path)); }
SavedClusters SavedClusters::from_bytes(std::string_view bytes) {
  return read_clusters(aligned_copy(bytes, "the clusters' bytes"));
}

SavedClusters load_clusters(const std::filesystem::path& path, Angles angles) {
  return read_clusters(load_bytes(path), angles);
}

}  // namespace tandem
