#pragma once

#include "device/runtime/blas.h"
#include "nn/fused/pass.h"

namespace tandem {

// Blocks are a multiple of this many rows, which is a whole panel on every target.
constexpr Index block_unit = 64;

// Whether a layer's products go to BLAS, which packs both sides and so copes with weights that outgrow the cache.
inline bool is_wide(const DenseLayer& layer) { return std::min(layer.inputs, layer.units) >= 128; }

// One task's share of a pass.
struct PassPart {
  Index number;  // The part's number times the number of members, plus the member's.
  Index begin, end;
  Index block_rows;
  const Blas* blas;  // A BLAS that is held to one thread, or null.
};

// Takes the part's rows through all the layers and back, a block at a time.
void run_blocks(const PassShape& shape, const PassData& data, const PassPart& part);

}  // namespace tandem
