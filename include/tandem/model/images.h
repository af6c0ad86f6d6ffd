#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "tandem/nn/network.h"

namespace TANDEM_PUBLIC tandem {

// How an image's values lie in a table's row, slowest axis first.
enum class PixelOrder {
  hwc,  // Pixel after pixel, as in NumPy's images and IDX.
  chw,  // Channel after channel, each row by row, as in simpleNN's data files.
  cwh,  // Channel after channel, each column by column, as MATLAB flattens an image.
};

std::string_view to_string(PixelOrder order);
PixelOrder parse_pixel_order(std::string_view name);

// Reads one of simpleNN's config files. Nothing in it is executed.
NetworkDescription read_network_config(const std::filesystem::path& path);

}  // namespace TANDEM_PUBLIC tandem
