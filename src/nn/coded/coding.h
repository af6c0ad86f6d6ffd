#pragma once

#include "tandem/matrix/matrix.h"

namespace tandem {

// The inputs that one column of CodedInputs stands for. Kernels read this layout.
struct CodedColumn {
  Index first_input;
  Index categories;  // 0 for a column of numbers.
};

// What the columns of CodedInputs mean, on the device that computes with them.
struct Coding {
  Index inputs() const { return offsets.size(); }
  bool has_codes() const { return !coded.empty(); }

  Matrix columns;  // int64: a row for each column, which is a CodedColumn.
  Matrix coded;    // int64: the numbers of the columns that hold codes.
  Matrix offsets, unknowns;
};

}  // namespace tandem
