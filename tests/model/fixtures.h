#pragma once

#include <cmath>

#include "core/random.h"
#include "io/fixtures.h"

namespace tandem {

// id,x,y,side,height: `side` says whether (x, y) is inside a circle, and `height` is a smooth function of it.
// The columns lie far from the origin and differ in scale, so nothing is learned without scaling.
inline std::string landscape(Index rows, std::uint64_t seed) {
  Random random(seed);
  std::string text = "id,x,y,side,height\n";
  for (Index row = 0; row < rows; ++row) {
    const double u = 2 * random.uniform() - 1;
    const double v = 2 * random.uniform() - 1;
    text += "p" + std::to_string(row) + "," + std::to_string(1e9 + u) + "," + std::to_string(500 * v) +
            (u * u + v * v < 0.6 ? ",in," : ",out,") + std::to_string(3000 + 100 * (std::sin(2 * u) + v * v)) + "\n";
  }
  return text;
}

}  // namespace tandem
