#pragma once

#include "tandem/nn/network.h"

namespace tandem {

struct Layers {
  std::vector<ImageLayer> image;
  std::vector<DenseLayer> dense;

  Index parameters() const;
  // For one row, going forward.
  double multiply_adds() const;
};

Layers parse_layers(std::string_view text, const ImageShape& input);

// Whether the text has a layer on images, or is a preset.
bool takes_images(std::string_view text);
// A preset's layers, ending in `outputs` unless it states its own. Any other text is returned as it is.
std::string expand_preset(std::string_view text, Index outputs);

}  // namespace tandem
