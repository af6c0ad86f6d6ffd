#pragma once

#include "io/formats/safetensors.h"
#include "model/preprocess/encoding.h"
#include "tandem/io/choose.h"
#include "tandem/model/internal/places.h"
#include "tandem/model/scaling.h"
#include "tandem/neighbors/index.h"

// The parts that model files and index files share. docs/models.md has the layout, which every later release must read.

namespace tandem {

void put_keys(TensorFile& file, const std::string& side, const ColumnKeys& keys);
void put_scaling(TensorFile& file, const std::string& side, const Scaling& scaling);
void put_encoding(TensorFile& file, const Encoding& encoding);
void put_index(TensorFile& file, const NeighborIndex& index);
void put_labels(TensorFile& file, const std::vector<std::string>& labels, bool are_text);

// Without `angles`, a haversine index has the unit that it was saved with.
SavedIndex read_index(const Bytes& bytes, std::optional<Angles> angles = {});
Model read_model(const Bytes& bytes, std::optional<Angles> angles = {});

std::string bytes_of(const TensorFile& file);
// A copy, aligned as tensors need.
Bytes held_bytes(std::string_view bytes, std::string source);

// The checksums show that the file is as it was written, not that its writer was right.
class StoredReader {
 public:
  explicit StoredReader(TensorFile file) : file_(std::move(file)) {}

  bool has(const std::string& name) const { return file_.metadata.contains(name) || file_.tensors.contains(name); }
  const std::string& text(const std::string& key) const;
  const Matrix& tensor(const std::string& name) const;
  // One row of `count` finite numbers.
  Matrix reals(const std::string& name, Index count) const;
  ColumnKeys keys(const std::string& side) const;
  Scaling scaling(const std::string& side, Index cols) const;
  Encoding encoding(Index features) const;
  // `source` names the file in warnings.
  NeighborIndex index(Index cols, std::optional<Angles> angles, const std::string& source) const;

 private:
  TensorFile file_;
};

}  // namespace tandem
