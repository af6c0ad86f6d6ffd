#pragma once

#include <cstdint>
#include <vector>

#include "tandem/core/progress.h"
#include "tandem/matrix/matrix.h"

namespace TANDEM_PUBLIC tandem {

// Random changes to the images of a sample of rows, such as a batch. The same sample always gets the same changes.
struct Augmentation {
  Index shift = 0;    // Shifts an image by up to this many pixels along each axis, repeating its edges.
  bool flip = false;  // Mirrors half of the images from left to right.
  std::uint64_t seed = 0;
};

struct InputOptions {
  // An input x becomes (x - offset) / divisor, in the network's precision. Give one of each for every input, or none.
  std::vector<double> offsets = {}, divisors = {};
  Augmentation augmentation = {};
  // Reports the rows read. Cancelling throws Interrupted.
  ProgressCallback progress = {};
};

// Rows in which a categorical column holds a code, and stands for a one-hot input for each of its categories.
// The inputs lie in the order of the columns, with those of one column side by side.
struct CodedInputs {
  Matrix values;                  // In the network's dtype, on any device. A number is one input as it stands.
  std::vector<Index> categories;  // For each column of `values`: its count of categories, or 0 for numbers.
  // For each input of the network (those of numeric columns are ignored). Code c gives its column's j-th input
  // (j == c) - offsets[input], and the code -1, an unknown category, gives it unknowns[input].
  std::vector<double> offsets, unknowns;
};

// The dense inputs, on the values' device.
Matrix expand(const CodedInputs& inputs);

}  // namespace TANDEM_PUBLIC tandem
