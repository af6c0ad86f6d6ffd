#include "nn/curvature/layer_pairs.h"

#include "device/launch.h"
#include "matrix/matrix.h"

namespace tandem {
namespace {

void add_layer_pair_in_one_launch(const LayerPair& layers, const Matrix& features, Index room, const Matrix& gram) {
  const Device& device = gram.device();
  constexpr Index resident_groups = 3;
  Program program("nn/curvature/gpu/layer_pairs.cl", gram.dtype());
  program.define("OUTPUT_COUNT", layers.outputs).define("FEATURES", features.cols());
  program.define("RESIDENT_GROUPS", resident_groups).define("TD_TF32", int{device.tf32()});

  // Enough slices to fill the device four times, unless their sums would cost more than their products.
  const Index height = round_up(layers.delta_pairs(2), block_side);
  const Index across = round_up(layers.input_pairs(2), block_side);
  const Index blocks = height * across / (block_side * block_side);
  const Index teams = 4 * resident_groups * teams_per_block_group * device.info().compute_units;
  const Index most_slices = std::max<Index>(1, std::min(teams / blocks, room / (height * across)));
  const Index slice_rows = round_up(std::max<Index>(1024, ceil_div(features.rows(), most_slices)), block_depth);
  const Matrix sums(ceil_div(features.rows(), slice_rows), height * across, gram.dtype(), device,
                    "the sums for two layers");

  const auto launch = [&](const std::string& name, const Grid& grid, const auto&... rest) {
    const LayerFeatures& a = layers.first;
    const LayerFeatures& b = layers.second;
    gpu_of(device).kernel(program, name)(grid, narrow(a.deltas_column), narrow(a.units), narrow(b.deltas_column),
                                         narrow(b.units), narrow(a.inputs_column), narrow(a.inputs_and_one),
                                         narrow(b.inputs_column), narrow(b.inputs_and_one), narrow(height),
                                         narrow(across), rest...);
  };
  launch("sum_pairs", grid_of_blocks(blocks * sums.rows()), features, features.rows(), slice_rows, sums);
  launch("place_sums", grid_of_items(sums.cols()), sums, static_cast<int>(sums.rows()), layers.first.first_parameter,
         layers.second.first_parameter, gram, gram.cols());
}

}  // namespace

void add_layer_pair_on_gpu(const LayerPair& layers, const Matrix& features, Index room, const Matrix& gram) {
  const double row_operations = 2 * static_cast<double>(layers.delta_pairs(2) * layers.input_pairs(2));
  const Index rows = round_up(items_per_launch(gram.device(), gram.dtype(), row_operations), feature_rows_unit);
  for (Index first = 0; first < features.rows(); first += rows) {
    add_layer_pair_in_one_launch(layers, features.slice(first, std::min(features.rows(), first + rows)), room, gram);
  }
}

}  // namespace tandem
