#pragma once

#include "tandem/model/images.h"

namespace tandem {

// Whether an array whose images have these axes holds its channels last (hwc) or first (chw): the one that gives
// `shape`, or else the end with at most four. Throws OptionError if either may be meant.
PixelOrder pixel_order_of(const std::vector<Index>& axes, const std::optional<ImageShape>& shape = {});

// "28,28,1", "28x28x1" or, with one channel, "28,28".
ImageShape parse_image_shape(std::string_view text);

}  // namespace tandem
