#include "tandem/model/internal/images.h"

#include "core/fail.h"
#include "core/names.h"
#include "io/bytes/bytes.h"
#include "io/bytes/text.h"

namespace tandem {
namespace {

constexpr Names<PixelOrder, 3> order_names{"pixel order", {"hwc", "chw", "cwh"}};

}  // namespace

std::string_view to_string(PixelOrder order) { return order_names[order]; }
PixelOrder parse_pixel_order(std::string_view name) { return order_names.parse(name); }

ImageShape parse_image_shape(std::string_view text) {
  std::vector<Index> sizes;
  for (const std::string_view piece : split_at(text, text.find(',') == std::string_view::npos ? 'x' : ',')) {
    sizes.push_back(parse_integer(piece).value_or(0));
  }
  if (sizes.size() < 2 || sizes.size() > 3 || std::ranges::min(sizes) < 1 || std::ranges::max(sizes) > 1 << 20) {
    fail<OptionError>("{} is not a height, a width and a number of channels, such as 28,28,1", in_quotes(text));
  }
  return {sizes[0], sizes[1], sizes.size() == 3 ? sizes[2] : 1};
}

PixelOrder pixel_order_of(const std::vector<Index>& axes, const std::optional<ImageShape>& shape) {
  if (axes.size() != 3) return PixelOrder::hwc;
  const Index first = axes[0], middle = axes[1], last = axes[2];
  if (shape) {
    const bool is_first = *shape != ImageShape{first, middle, last} && *shape == ImageShape{middle, last, first};
    return is_first ? PixelOrder::chw : PixelOrder::hwc;
  }
  constexpr Index most_colours = 4;
  // Channels are usually the shortest axis, and images square.
  const bool may_be_first = first < last && (first < middle || first <= most_colours);
  if (!may_be_first || (last <= most_colours && middle != last)) return PixelOrder::hwc;
  if (first <= most_colours && last > most_colours && first < middle) return PixelOrder::chw;
  fail<OptionError>("images of {} x {} x {} may have {} channels or {}; give the pixel order, chw or hwc", first,
                    middle, last, first, last);
}

NetworkDescription read_network_config(const std::filesystem::path& path) {
  const Bytes bytes = load_bytes(path);
  return parse_network_config(bytes.view, bytes.source);
}

std::optional<ImageShape> shape_of_rows(const Table& table, PixelOrder order) {
  std::vector<Index> sizes = table.row_shape();
  if (sizes.size() == 2) sizes.insert(order == PixelOrder::hwc ? sizes.end() : sizes.begin(), 1);
  if (sizes.size() != 3) return std::nullopt;
  if (order == PixelOrder::hwc) return ImageShape{sizes[0], sizes[1], sizes[2]};
  return order == PixelOrder::chw ? ImageShape{sizes[1], sizes[2], sizes[0]} : ImageShape{sizes[2], sizes[1], sizes[0]};
}

Table in_network_order(const Table& table, const ImageShape& shape, PixelOrder order) {
  // Signals whose array has no axis for their height of 1.
  const std::vector<Index> axes = table.row_shape();
  const bool are_signals =
      shape.height == 1 && order == PixelOrder::hwc && axes == std::vector{shape.width, shape.channels};
  if (const std::optional<ImageShape> own = shape_of_rows(table, order); own.value_or(shape) != shape && !are_signals) {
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
