#pragma once

#include "io/formats/safetensors.h"
#include "tandem/io/choose.h"
#include "tandem/model/internal/places.h"
#include "tandem/model/preprocessor.h"
#include "tandem/model/scaling.h"
#include "tandem/neighbors/index.h"

// The entries that model files and index files share. docs/models.md has the layout, which every later release must
// read. A `prefix` is "feature" or "target".

namespace tandem {

void put_keys(TensorFile& file, const std::string& prefix, const ColumnKeys& keys);
void put_scaling(TensorFile& file, const std::string& prefix, const Scaling& scaling);
// The entries on the features. A model adds those on its targets.
void put_preprocessor(TensorFile& file, const Preprocessor& preprocessor);
void put_index(TensorFile& file, const NeighborIndex& index);

std::string safetensors_bytes(const TensorFile& file);
// Copies a file's content to memory that is aligned for its tensors. `source` names the content in messages.
Bytes aligned_copy(std::string_view bytes, std::string source);

// Reads a file's entries, and throws DataError for one that is absent or unusable. Checksums show only that a file is
// as it was written, not that its writer was right.
struct StoredReader {
  TensorFile content;

  bool has(const std::string& name) const { return content.metadata.contains(name) || content.tensors.contains(name); }
  const std::string& text(const std::string& key) const;
  void require_kind(std::string_view kind) const;
  const Matrix& tensor(const std::string& name) const;
  // A tensor that must be one row of `count` finite numbers.
  Matrix reals(const std::string& name, Index count) const;
  ColumnKeys keys(const std::string& prefix) const;
  Scaling scaling(const std::string& prefix, Index cols) const;
  Preprocessor preprocessor() const;
  // Without `angles`, a haversine index keeps the unit that it was saved with. `source` names the file in warnings.
  NeighborIndex index(const Preprocessor& preprocessor, std::optional<Angles> angles, const std::string& source) const;
};

}  // namespace tandem
