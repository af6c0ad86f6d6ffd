#pragma once

#include <cstdint>
#include <vector>

#include "tandem/matrix/matrix.h"
#include "tandem/nn/layers.h"

namespace tandem {

struct Layers {
  std::vector<ImageLayer> image;
  std::vector<DenseLayer> dense;

  Index parameters() const;
  // For one row, going forward.
  double multiply_adds() const;
};

Layers parse_layers(std::string_view text, const ImageShape& input);
std::string to_string(const Layers& layers);

// Whether the text has a layer on images, or is a preset.
bool takes_images(std::string_view text);
// A preset's layers, ending in `outputs` unless it states its own. Any other text is returned as it is.
std::string expand_preset(std::string_view text, Index outputs);

// Sets `parameters` as Network::initialize() describes.
void initialize_parameters(const Layers& all, const Matrix& parameters, std::uint64_t seed, Initializer initializer,
                           double low, double high);

// units.cl's LossRule.
struct RowLoss {
  Loss kind = Loss::squared;
  bool is_weighted = false;  // Then a column of weights follows the targets.
  double delta = 1;

  bool hessian_needs_targets() const { return is_weighted || kind == Loss::huber; }
};

}  // namespace tandem
