#include "model/preprocess/pixels.h"

#include "core/fail.h"
#include "io/bytes/text.h"
#include "tandem/model/internal/images.h"

namespace tandem {

std::optional<ImageShape> shape_of_rows(const Table& table, PixelOrder order) {
  std::vector<Index> sizes = table.row_shape();
  if (sizes.size() == 2) sizes.insert(order == PixelOrder::hwc ? sizes.end() : sizes.begin(), 1);
  if (sizes.size() != 3) return std::nullopt;
  if (order == PixelOrder::hwc) return ImageShape{sizes[0], sizes[1], sizes[2]};
  return order == PixelOrder::chw ? ImageShape{sizes[1], sizes[2], sizes[0]} : ImageShape{sizes[2], sizes[1], sizes[0]};
}

Table in_network_order(const Table& table, const ImageShape& shape, PixelOrder order) {
  if (const std::optional<ImageShape> own = shape_of_rows(table, order); own.value_or(shape) != shape) {
    // An array's own axes outrank the order that another file had.
    const PixelOrder other = pixel_order_of(table.row_shape(), shape);
    if (shape_of_rows(table, other) == shape) return in_network_order(table, shape, other);
    fail<ShapeError>("{} holds images of {}, but the network takes {}", table.source(), to_string(own.value_or(shape)),
                     to_string(shape));
  }
  if (table.cols() != shape.size()) {
    fail<ShapeError>("{} has {} in a row, but an image of {} has {}", table.source(), counted(table.cols(), "value"),
                     to_string(shape), shape.size());
  }
  if (order == PixelOrder::hwc) return table;
  std::vector<Index> columns(shape.size());
  for (Index at = 0; at < shape.size(); ++at) {
    const Index y = at / shape.channels / shape.width;
    const Index x = at / shape.channels % shape.width;
    columns[at] = at % shape.channels * shape.height * shape.width +
                  (order == PixelOrder::chw ? y * shape.width + x : x * shape.height + y);
  }
  return table.select_columns(columns);
}

}  // namespace tandem
