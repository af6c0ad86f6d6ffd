#pragma once

#include "io/csv/sample.h"

namespace tandem {

enum class LineRole {
  data,
  likely_data,     // Worth a note.
  doubtful,        // The user must say.
  numeric_header,  // Years, say. Worth a note.
  header,
};

// What the line above some rows is, to judge by how it differs from them.
LineRole role_of(const SampleLine& top, LineSpan below);

// Whether the rows start with labels that have no heading at all, as R's write.table leaves them.
bool lacks_first_name(const SampleLine& top, LineSpan below, char delimiter);

}  // namespace tandem
