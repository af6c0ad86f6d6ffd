#pragma once

#include <cstdint>
#include <vector>

#include "tandem/matrix/matrix.h"
#include "tandem/nn/layers.h"

namespace tandem {

using Layers = std::vector<Layer>;

Index parameter_count(const Layers& layers);
// The multiply-adds in a forward pass over one row.
double multiply_adds(const Layers& layers);
// A dense layer is a convolution on one pixel.
ImageLayer as_convolution(const DenseLayer& layer);

// Whether the activation is a sum times a gate, as SiLU and GELU are. Such a unit's value does not settle its derivative.
bool is_gated(Activation activation);

Layers parse_layers(std::string_view text, const ImageShape& input);
std::string to_string(const Layers& layers);

// Whether a network's text has an image layer, or is a preset.
bool takes_images(std::string_view text);
// The text of a preset's layers, which end in `outputs` units unless it gives a number. Other text is unchanged.
std::string expand_preset(std::string_view text, Index outputs);

// Sets `parameters` as Network::initialize() describes.
void initialize_parameters(const Layers& all, const Matrix& parameters, std::uint64_t seed, Initializer initializer,
                           double low, double high);

// Beyond this output, the exponential in the Poisson loss goes on as a straight line. That keeps the loss of a wild
// step, and the square of its gradient, within float32.
inline constexpr double poisson_knee = 30;

// The loss of one row. Kernels take these fields as a LossRule.
struct RowLoss {
  Loss kind = Loss::squared;
  bool is_weighted = false;  // If true, a column of row weights follows the targets.
  double delta = 1;

  bool hessian_needs_targets() const { return is_weighted || kind == Loss::huber; }
};

}  // namespace tandem
