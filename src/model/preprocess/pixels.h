#pragma once

#include <optional>

#include "tandem/io/table.h"
#include "tandem/model/images.h"

namespace tandem {

// The shape of a row, if the table is an array of three or four dimensions.
std::optional<ImageShape> shape_of_rows(const Table& table, PixelOrder order);

// The table with its columns in the order hwc. Throws unless its rows are images of that shape.
Table in_network_order(const Table& table, const ImageShape& shape, PixelOrder order);

}  // namespace tandem
