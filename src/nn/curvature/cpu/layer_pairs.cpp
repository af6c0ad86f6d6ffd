#include "nn/curvature/layer_pairs.h"

#include <cmath>

#include "core/dispatch.h"
#include "core/threads.h"
#include "matrix/matrix.h"
#include "nn/curvature/cpu/pair_products.h"
#include "tandem/matrix/operations.h"

namespace tandem {
namespace {

constexpr Index tile_height = 540;  // A tile's pairs of deltas stay in the L2 cache.
constexpr Index tile_panels = 10;
constexpr Index shortest_slice = 512;
constexpr Index enough_tasks = 16;
// Cancelling waits for a piece of this many rows. A piece is whole steps of sum_pair_tile(), so the cuts change no sum.
constexpr Index piece_rows = 3072;

template <class real>
class PairSums {
#include "core/dialect-inl.h"
#include "nn/curvature/pairs.cl"

 public:
  PairSums(const LayerPair& layers, const Matrix& features, Index room)
      : layers_(layers),
        features_(features),
        deltas_(list_pairs(layers.delta_pairs(1), &LayerFeatures::deltas_column, &LayerFeatures::units)),
        inputs_(list_pairs(layers.input_pairs(1), &LayerFeatures::inputs_column, &LayerFeatures::inputs_and_one)),
        panel_stride_(deltas_.size() * pairs_per_panel),
        across_(ceil_div(inputs_.size(), tile_panels * pairs_per_panel)),
        tiles_(across_ * ceil_div(deltas_.size(), tile_height)) {
    const Index size = panel_stride_ * ceil_div(inputs_.size(), pairs_per_panel);
    const Index slices = std::min({ceil_div(enough_tasks, tiles_), room / size, features.rows() / shortest_slice});
    sums_ = Matrix(std::max<Index>(1, slices), size, features.dtype(), Device(), "the sums for two layers");
    fill(sums_, 0);
  }

  void add_to(const Matrix& gram, const ShouldContinue& should_continue) const {
    SharedShouldContinue shared(should_continue);
    parallel_for(tiles_ * sums_.rows(), [&](Index task) {
      const Index slice = task / tiles_;
      const Index end = features_.rows() * (slice + 1) / sums_.rows();
      for (Index first = features_.rows() * slice / sums_.rows(); first < end && shared(); first += piece_rows) {
        sum_tile(task % tiles_, slice, features_.slice(first, std::min(end, first + piece_rows)));
      }
    });
    parallel_while(deltas_.size(), should_continue, [&](Index row) {
      const real* const sums = host_data<real>(sums_) + row * pairs_per_panel;
      for (Index col = 0; col < inputs_.size(); ++col) {
        real sum = 0;
        for (Index slice = 0; slice < sums_.rows(); ++slice) {
          sum += sums[slice * sums_.cols() + col / pairs_per_panel * panel_stride_ + col % pairs_per_panel];
        }
        place_sum(deltas_.pairs, deltas_.at(row), inputs_.pairs, inputs_.at(col), layers_.first.first_parameter,
                  layers_.second.first_parameter, sum, host_data<real>(gram), gram.cols());
      }
    });
  }

 private:
  struct PairList {
    Pairs pairs;
    std::vector<ColumnPair> columns;

    Index size() const { return std::ssize(columns); }
    Pair at(Index i) const {
      return {narrow(columns[i].first - pairs.first), narrow(columns[i].second - pairs.second)};
    }
    std::span<const ColumnPair> part(Index first, Index most) const {
      return std::span(columns).subspan(first, std::min(most, size() - first));
    }
  };

  PairList list_pairs(Index count, Index LayerFeatures::* column, Index LayerFeatures::* size) const {
    PairList side{{narrow(layers_.first.*column), narrow(layers_.first.*size), narrow(layers_.second.*column),
                   narrow(layers_.second.*size), 1}};
    for (int number = 0; number < count; ++number) {
      const Pair pair = pair_at(side.pairs, number);
      side.columns.push_back({side.pairs.first + pair.first, side.pairs.second + pair.second});
    }
    return side;
  }

  void sum_tile(Index tile, Index slice, const Matrix& rows) const {
    const Index top = tile / across_ * tile_height;
    const Index panel = tile % across_ * tile_panels;
    const Index first_sum = panel * panel_stride_ + top * pairs_per_panel;
    sum_pair_tile({.features = rows,
                   .deltas = deltas_.part(top, tile_height),
                   .inputs = inputs_.part(panel * pairs_per_panel, tile_panels * pairs_per_panel),
                   .outputs = layers_.outputs,
                   .first_deltas = {layers_.first.deltas_column, layers_.second.deltas_column},
                   .output_strides = {layers_.first.deltas_stride(), layers_.second.deltas_stride()},
                   .sums = window(sums_.row(slice), first_sum, 1, sums_.cols() - first_sum),
                   .panel_stride = panel_stride_});
  }

  const LayerPair& layers_;
  const Matrix& features_;
  PairList deltas_, inputs_;
  Index panel_stride_, across_, tiles_;
  Matrix sums_;  // A row for each slice.
};

}  // namespace

void add_layer_pair_on_cpu(const LayerPair& layers, const Matrix& features, Index room, const Matrix& gram,
                           const ShouldContinue& should_continue) {
  with_real_type(gram.dtype(), [&]<class T>() { PairSums<T>(layers, features, room).add_to(gram, should_continue); });
}

}  // namespace tandem
