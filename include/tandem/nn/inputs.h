#pragma once

#include <cstdint>
#include <vector>

#include "tandem/core/progress.h"

namespace TANDEM_PUBLIC tandem {

// Random changes to the images in a list of rows, such as a batch. The same list gets the same changes.
struct Augmentation {
  Index shift = 0;    // Up to this many pixels each way, with the edges repeated.
  bool flip = false;  // Left for right, half of the time.
  std::uint64_t seed = 0;
};

struct InputOptions {
  // An input x becomes (x - offset) / divisor, in the network's precision. Both are empty, or have one for each input.
  std::vector<double> offsets = {}, divisors = {};
  Augmentation augmentation = {};
  // For reading the rows. Cancelling throws Interrupted.
  ProgressCallback progress = {};
};

}  // namespace TANDEM_PUBLIC tandem
