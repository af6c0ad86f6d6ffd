#pragma once

#include "tandem/io/table.h"
#include "tandem/model/images.h"

namespace tandem {

// Whether images with these axes have their channels last (hwc) or first (chw). It is the order that gives `shape`, or
// else the end that has at most four channels. Throws OptionError if either order may be meant.
PixelOrder pixel_order_of(const std::vector<Index>& axes, const std::optional<ImageShape>& shape = {});

// Parses "28,28,1", "28x28x1" or, with one channel, "28,28".
ImageShape parse_image_shape(std::string_view text);

// The shape of a row, if the table is an array of three or four dimensions.
std::optional<ImageShape> shape_of_rows(const Table& table, PixelOrder order);

// The table with its columns in the order hwc. Throws unless its rows are images of that shape.
Table in_network_order(const Table& table, const ImageShape& shape, PixelOrder order);

}  // namespace tandem
