#pragma once

#include <cstdint>
#include <vector>

#include "tandem/core/progress.h"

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

}  // namespace TANDEM_PUBLIC tandem
