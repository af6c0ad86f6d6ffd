#pragma once

// A saved index as a file's entries, which a file of clusters has too.

#include "model/store/stored.h"
#include "tandem/model/internal/saved_index.h"

namespace tandem {

TensorFile index_file(const SavedIndex& saved);
// `angles` and `source` are as in StoredReader::index().
SavedIndex saved_index_in(const StoredReader& reader, std::optional<Angles> angles, const std::string& source);

}  // namespace tandem
