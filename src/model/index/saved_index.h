#pragma once

#include "model/store/stored.h"
#include "tandem/model/internal/saved_index.h"

namespace tandem {

// The entries of a NeighborIndex, which index files and knn models share. Without `angles`, a haversine index keeps the
// unit that it was saved with. `source` names the file in warnings.
void put_index(TensorFile& file, const NeighborIndex& index);
NeighborIndex get_index(const StoredReader& file, Index cols, std::optional<Angles> angles, const std::string& source);

}  // namespace tandem
