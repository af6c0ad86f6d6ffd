#pragma once

#include "tandem/cluster/cluster.h"
#include "tandem/io/table.h"
#include "tandem/model/scaling.h"
#include "tandem/nn/layers.h"

namespace tandem {

// Gives each channel a mean of 0 and a deviation of 1, by a sample of all ranks' images. A pattern then looks the same
// wherever it lies. But if a channel is mostly a background that all the images share, each pixel is centred by itself.
//
// If a few images have values far beyond those of the rest, it warns, and gives a Scale::robust that squashes just those.
Scaling fit_channel_scaling(const Table& images, const ImageShape& shape, const Cluster& cluster);

}  // namespace tandem
