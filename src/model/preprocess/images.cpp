#include "tandem/model/internal/images.h"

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

}  // namespace tandem
