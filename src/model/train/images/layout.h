#pragma once

#include <algorithm>
#include <cstdint>

#include "tandem/nn/layers.h"

namespace tandem {

// A long, thin image is taken for a signal, whose channels lie across it.
enum class SignalAxis : std::uint8_t { none, x, y };

inline SignalAxis signal_axis(const ImageShape& shape) {
  const auto [across, along] = std::minmax(shape.height, shape.width);
  // A picture that is taken for a signal loses little, but a signal that is taken for a picture may be lost.
  const bool is_thin = across == 1 || along >= (shape.channels == 1 || across <= 16 ? 3 : 8) * across;
  return !is_thin ? SignalAxis::none : shape.width >= shape.height ? SignalAxis::x : SignalAxis::y;
}

// The channels of an image or a signal, and the one that a column belongs to.
inline Index channel_count(const ImageShape& shape) {
  return shape.channels * (signal_axis(shape) == SignalAxis::none ? 1 : std::min(shape.height, shape.width));
}
inline Index channel_of(const ImageShape& shape, Index col) {
  if (signal_axis(shape) != SignalAxis::x) return col % channel_count(shape);
  return col / (shape.width * shape.channels) * shape.channels + col % shape.channels;
}

}  // namespace tandem
