// Convolutions with SIMD vectors. The forward pass needs every sum, and computes them in register tiles.
//
// Most sums then stop mattering: pooling keeps one in four, and a ReLU zeroes about half. So the jvp, the vjp and the
// gradient list the (place, filter) pairs that matter, and run their vectors along those pairs' patches alone.
// Under a batch normalisation without a pooling every sum matters, so the vjp and the gradient need no lists.

#include "nn/staged/stages.h"

#include "core/arithmetic.h"
#include "core/dispatch.h"
#include "core/threads.h"
#include "matrix/matrix.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "nn/staged/cpu/convolution.cpp"
#include <hwy/foreach_target.h>

#include "nn/layers/activations-inl.h"
#include "nn/staged/cpu/fours-inl.h"
#include "nn/staged/cpu/lists-inl.h"
#include "nn/staged/cpu/normalization-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {
namespace {

// A cell is one place of the output: one sum's patch, or the four of a pooling window.
template <class T>
class CpuConvolution final : public ConvolutionOperator {
 public:
  CpuConvolution(const Stage& stage, Device device)
      : stage_(stage),
        device_(std::move(device)),
        filters_(stage.filters()),
        cell_size_(stage.pool() * stage.pool()),
        patch_line_(stage.kernel.x * stage.input.channels),
        line_((stage.input.width + 2 * stage.pad.x) * stage.input.channels),
        image_((stage.input.height + 2 * stage.pad.y) * line_),
        is_unfolded_(!stage.has_weights_below && stage.kernel.y > 1 && patch_line_ < Index{4} * lanes<T>) {
    const Index length = is_unfolded_ ? stage.fan_in() : patch_line_;
    const Index vectors = ceil_div(length, lanes<T>);
    const Index each = ceil_div(vectors, ceil_div(vectors, most_piece_vectors)) * lanes<T>;
    for (Index run = 0; run * length < stage.fan_in(); ++run) {
      for (Index at = 0; at < length; at += each) {
        const Index count = std::min(each, length - at);
        const Index size = round_up(count, lanes<T>);
        pieces_.push_back(
            {run * line_ + at, run * length + at, count, size, packed_size_, piece_kernels<T>(size / lanes<T>)});
        packed_size_ += filters_ * each;
      }
    }
    takes_fours_ = stage.is_normalized && !stage.is_pooled && filters_ % 4 == 0 && length % lanes<T> == 0;
    for (Index filter = 0; filter < filters_ && takes_fours_; ++filter)
      filter_offsets_.push_back(narrow(filter * pieces_[0].size));
    // What a piece reads of a tile's patches fills half of the L1 cache.
    const Index pitch = std::min(each, is_unfolded_ ? each : stage.input.channels * stage.stride.x);
    tile_cells_ = std::clamp<Index>(16384 / static_cast<Index>(sizeof(T)) / pitch / cell_size_, 16, most_cells);
  }

  void set_weights(const Matrix& weights, bool needs_backward) override {
    const Index depth = stage_.fan_in();
    const T* from = host_data<T>(weights) + stage_.first_parameter;
    T* to = room_in(panels_, round_up(filters_, panel) * (depth + 1));
    parallel_blocks(ceil_div(filters_, panel), rows_per_task(panel * depth), [&](Index begin, Index end) {
      for (Index filter = begin * panel; filter < end * panel; ++filter) {
        T* column = to + filter / panel * panel * (depth + 1) + filter % panel;
        for (Index k = 0; k < depth; ++k) column[k * panel] = filter < filters_ ? from[filter * depth + k] : 0;
        column[depth * panel] = filter < filters_ ? from[filters_ * depth + filter] : 0;
      }
    });
    if (needs_backward) pack_pieces(weights, weights_);
  }

  void set_direction(const Matrix& direction) override { pack_pieces(direction, direction_); }

  void forward(const Matrix& in, const StageValues& out) override { forward_and_tally(in, out, {}); }

  void forward_and_tally(const Matrix& in, const StageValues& out, const Matrix& tallies) override {
    std::fill_n(host_data<T>(tallies), tallies.size(), 0);
    const T* padded = pad(in, thread_work_space<T>(padded_size(in)));
    const Index depth = stage_.fan_in();
    for_each_tile(in.rows(), forward_places / cell_size_, [&](const Tile& tile) HWY_ATTR {
      for (Index first = 0; first < filters_; first += panel) {
        const T* weights = host_data<T>(panels_) + first * (depth + 1);
        alignas(64) T sums[forward_places][panel];
        const bool is_narrow = filters_ - first <= lanes<T>;
        for (Index i = 0; i < tile.cells * cell_size_; i += is_narrow ? 8 : 6) {
          is_narrow ? multiply_places<8, 1>(padded, tile.patches + i, weights, sums + i)
                    : multiply_places<6, 2>(padded, tile.patches + i, weights, sums + i);
        }
        with_activation<T>(stage_.activation, [&](auto activate) HWY_ATTR {
          for (Index v = 0; v < panel && first + v < filters_; v += lanes<T>) {
            finish(tile, first + v, sums[0] + v, load(weights + depth * panel + v), activate, out, tallies);
          }
        });
      }
    });
  }

  void jvp(const Matrix& in, const Matrix& in_change, const StageValues& out, const Matrix& change,
           bool stops_at_sums) override {
    const Index size = padded_size(in);
    T* space = thread_work_space<T>(2 * size + unfolded_size());
    const T* padded = pad(in, space);
    const T* padded_change = in_change.empty() ? nullptr : pad(in_change, space + size);
    T* results = host_data<T>(change);
    const T* biases = host_data<T>(direction_) + packed_size_;
    // The results start as the activation's slopes, which say where there is work.
    std::fill_n(results, change.size(), 1);
    activation_backward_all(stage_.activation, host_data<T>(out.values), results, change.size(), results);

    for_each_tile(in.rows(), tile_cells_, [&](Tile& tile) HWY_ATTR {
      const T* patches = is_unfolded_ ? unfold(padded, tile, space + 2 * size) : padded;
      for (Index first = 0; first < filters_; first += filter_group) {
        const Index group = std::min(filter_group, filters_ - first);
        Lists<filter_group, most_cells> lists;
        alignas(64) T dots[filter_group][most_cells * lanes<T>];
        for (Index f = 0; f < group; ++f) {
          list_cells(tile, first + f, results, out, lists[f]);
          std::fill_n(dots[f], lists[f].count * lanes<T>, 0);
        }
        const auto multiply = [&](const T* source, const Matrix& weights) {
          for (const Piece& piece : pieces_) {
            const T* own = host_data<T>(weights) + piece.packed + first * pieces_[0].size;
            for (Index f = 0; f < group; ++f) {
              piece.kernels.add_products(source + piece.offset, lists[f], own + f * pieces_[0].size, dots[f]);
            }
          }
        };
        multiply(patches, direction_);
        if (padded_change != nullptr) multiply(padded_change, weights_);
        for (Index f = 0; f < group; ++f) {
          scatter(tile, dots[f], lists[f].count, biases[first + f], stops_at_sums,
                  results + tile.first * filters_ + first + f);
        }
      }
    });
  }

  void vjp(const Matrix& in, const StageValues& out, const Matrix& deltas, const Matrix& in_deltas) override {
    const T* padded = padded_in_deltas(in, out, deltas);
    for_each_line(in.rows(), [&](Index at, Index padded_at, Index count) HWY_ATTR {
      activation_backward_all(stage_.activation_below, host_data<T>(in) + at, padded + padded_at, count,
                              host_data<T>(in_deltas) + at);
    });
  }

  void vjp_and_tally(const Normalization& below, const Matrix& sums, const StageValues& out, const Matrix& deltas,
                     const Matrix& in_deltas, const Matrix& tallies) override {
    const T* padded = padded_in_deltas(sums, out, deltas);
    std::fill_n(host_data<T>(tallies), tallies.size(), 0);
    for_each_line(sums.rows(), [&](Index at, Index padded_at, Index /*count*/) HWY_ATTR {
      add_deltas_to_tallies<T>(below, stage_.input.width, host_data<T>(sums) + at, padded + padded_at,
                               host_data<T>(in_deltas) + at, tallies);
    });
  }

  void add_gradient(const Matrix& in, const StageValues& out, const Matrix& deltas, const Matrix& gradient,
                    bool is_first) override {
    T* space = thread_work_space<T>(padded_size(in) + unfolded_size());
    const T* padded = pad(in, space);
    const Index depth = stage_.fan_in();
    T* weights = host_data<T>(gradient) + stage_.first_parameter;
    T* biases = weights + filters_ * depth;
    if (is_first) std::fill(weights, biases + filters_, 0);
    const T* factors = host_data<T>(deltas);

    for_each_tile(in.rows(), tile_cells_, [&](Tile& tile) HWY_ATTR {
      const T* patches = is_unfolded_ ? unfold(padded, tile, space + padded_size(in)) : padded;
      takes_fours_ ? add_gradient_in_fours(tile, patches, factors, weights)
                   : add_gradient_by_lists(tile, patches, factors, out, weights);
      for (Index cell = tile.first; cell < tile.first + tile.cells; ++cell) {
        for (Index filter = 0; filter < filters_; ++filter) biases[filter] += factors[cell * filters_ + filter];
      }
    });
  }

 private:
  static constexpr Index panel = Index{2} * lanes<T>;
  static constexpr Index forward_places = 48;
  static constexpr Index most_cells = 64;
  static constexpr Index filter_group = 8;
  static constexpr Index vjp_places = 64;
  static constexpr Index vjp_filters = 64;

  // Consecutive terms of a patch.
  struct Piece {
    Index offset;  // The offset from the patch's start in a padded image.
    Index term, count;
    Index size;    // `count` rounded up to whole vectors. Packed weights are zero beyond `count`.
    Index packed;  // Where its weights start. All pieces give each filter the room of the first.
    PieceKernels<T> kernels;
  };

  struct Tile {
    Index first, cells;
    std::int32_t patches[4 * most_cells + 8];  // Where each cell's patches start, in the order of the winners' codes.
  };

  template <Index count, Index capacity>
  class Lists {
   public:
    Lists() {
      for (Index i = 0; i < count; ++i) lists_[i] = {offsets_[i], factors_[i]};
    }
    List<T>& operator[](Index i) { return lists_[i]; }

   private:
    std::int32_t offsets_[count][capacity + 1];
    T factors_[count][capacity + 1];
    List<T> lists_[count];
  };

  T* room_in(Matrix& matrix, Index size) const {
    if (matrix.empty()) matrix = Matrix(1, size, dtype_of<T>, device_, "a layer's packed weights");
    return host_data<T>(matrix);
  }

  // Packs the stage's weights as [piece][filter][term], followed by the biases.
  void pack_pieces(const Matrix& all, Matrix& packed) const {
    const T* from = host_data<T>(all) + stage_.first_parameter;
    T* to = room_in(packed, packed_size_ + filters_);
    parallel_blocks(filters_, rows_per_task(stage_.fan_in()), [&](Index begin, Index end) {
      for (Index filter = begin; filter < end; ++filter) {
        for (const Piece& piece : pieces_) {
          T* own = to + piece.packed + filter * pieces_[0].size;
          std::fill(std::copy_n(from + filter * stage_.fan_in() + piece.term, piece.count, own), own + piece.size, 0);
        }
      }
    });
    std::copy_n(from + filters_ * stage_.fan_in(), filters_, to + packed_size_);
  }

  // The number of values in the padded images, with room for a piece's last vector to run over.
  Index padded_size(const Matrix& in) const {
    const Index size = round_up(in.rows() * image_, 16) + 16;
    if (!std::in_range<std::int32_t>(size)) {
      fail<ShapeError>("a convolution's padding is too wide: it makes {} values of each image", image_);
    }
    return size;
  }
  Index unfolded_pitch() const { return round_up(stage_.fan_in(), lanes<T>); }
  Index unfolded_size() const { return is_unfolded_ ? tile_cells_ * cell_size_ * unfolded_pitch() + lanes<T> : 0; }

  // Calls visit(offset, padded offset, count) for each line of each image.
  template <class Visit>
  void for_each_line(Index rows, const Visit& visit) const {
    const ImageShape& input = stage_.input;
    const Index count = input.width * input.channels;
    for (Index row = 0; row < rows; ++row) {
      for (Index y = 0; y < input.height; ++y) {
        visit((row * input.height + y) * count,
              row * image_ + (y + stage_.pad.y) * line_ + stage_.pad.x * input.channels, count);
      }
    }
  }

  const T* pad(const Matrix& in, T* padded) const {
    Index end = 0;
    for_each_line(in.rows(), [&](Index at, Index padded_at, Index count) {
      std::fill(padded + end, padded + padded_at, 0);
      std::copy_n(host_data<T>(in) + at, count, padded + padded_at);
      end = padded_at + count;
    });
    std::fill(padded + end, padded + padded_size(in), 0);
    return padded;
  }

  // The deltas of the inputs' values, as padded images in this thread's work space.
  const T* padded_in_deltas(const Matrix& in, const StageValues& out, const Matrix& deltas) const {
    T* padded = thread_work_space<T>(padded_size(in));
    std::fill_n(padded, padded_size(in), 0);
    const T* factors = host_data<T>(deltas);
    for_each_tile(in.rows(), vjp_places / cell_size_, [&](const Tile& tile) HWY_ATTR {
      takes_fours_ ? spread_in_fours(tile, factors, padded) : spread_by_lists(tile, factors, out, padded);
    });
    return padded;
  }

  void spread_by_lists(const Tile& tile, const T* deltas, const StageValues& out, T* padded) const {
    const auto* winners = host_data<std::uint8_t>(out.winners);
    for (Index first = 0; first < filters_; first += vjp_filters) {
      Lists<vjp_places, vjp_filters> lists;
      for (Index f = 0; f < std::min(vjp_filters, filters_ - first); ++f) {
        for (Index cell = 0, at = tile.first * filters_ + first + f; cell < tile.cells; ++cell, at += filters_) {
          lists[cell * cell_size_ + (winners != nullptr ? winners[at] : 0)].append(f * pieces_[0].size, deltas[at]);
        }
      }
      for (const Piece& piece : pieces_) {
        const T* weights = host_data<T>(weights_) + piece.packed + first * pieces_[0].size;
        for (Index i = 0; i < tile.cells * cell_size_; ++i) {
          if (lists[i].count > 0) piece.kernels.add_pieces(weights, lists[i], padded + tile.patches[i] + piece.offset);
        }
      }
    }
  }

  // Rows come in foursomes, so the cells do too.
  void spread_in_fours(const Tile& tile, const T* deltas, T* padded) const {
    for (const Piece& piece : pieces_) {
      for (Index cell = 0; cell < tile.cells; cell += 4) {
        FourPieces<T> four{{}, deltas + (tile.first + cell) * filters_, filters_,
                           1,  host_data<T>(weights_) + piece.packed,   filter_offsets_};
        for (Index i = 0; i < 4; ++i) four.to[i] = padded + tile.patches[cell + i] + piece.offset;
        add_to_four_pieces(four, piece.size);
      }
    }
  }

  void add_gradient_by_lists(const Tile& tile, const T* patches, const T* deltas, const StageValues& out,
                             T* gradient) const {
    for (Index first = 0; first < filters_; first += filter_group) {
      const Index group = std::min(filter_group, filters_ - first);
      Lists<filter_group, most_cells> lists;
      for (Index f = 0; f < group; ++f) list_cells(tile, first + f, deltas, out, lists[f]);
      for (const Piece& piece : pieces_) {
        for (Index f = 0; f < group; ++f)
          add_piece(piece, patches + piece.offset, lists[f], gradient + (first + f) * stage_.fan_in() + piece.term);
      }
    }
  }

  void add_gradient_in_fours(const Tile& tile, const T* patches, const T* deltas, T* gradient) const {
    for (const Piece& piece : pieces_) {
      for (Index filter = 0; filter < filters_; filter += 4) {
        FourPieces<T> four{{},
                           deltas + tile.first * filters_ + filter,
                           1,
                           filters_,
                           patches + piece.offset,
                           std::span(tile.patches).first(tile.cells)};
        for (Index i = 0; i < 4; ++i) four.to[i] = gradient + (filter + i) * stage_.fan_in() + piece.term;
        add_to_four_pieces(four, piece.size);
      }
    }
  }

  template <class Visit>
  void for_each_tile(Index rows, Index cells, const Visit& visit) const {
    const ImageShape& output = stage_.output;
    const Index down = stage_.stride.y * line_;
    const Index across = stage_.stride.x * stage_.input.channels;
    Tile tile{};
    const auto flush = [&] {
      std::fill_n(tile.patches + tile.cells * cell_size_, 8, 0);
      visit(tile);
      tile.first += std::exchange(tile.cells, 0);
    };
    for (Index row = 0; row < rows; ++row) {
      for (Index y = 0; y < output.height; ++y) {
        for (Index x = 0; x < output.width; ++x) {
          const Index corner = row * image_ + stage_.pool() * (y * down + x * across);
          for (Index i = 0; i < cell_size_; ++i) {
            tile.patches[tile.cells * cell_size_ + i] =
                static_cast<std::int32_t>(corner + i % 2 * down + i / 2 * across);
          }
          if (++tile.cells == cells) flush();
        }
      }
    }
    if (tile.cells > 0) flush();
  }

  // Patches whose lines are too short for vectors are copied whole, and the tile then points to the copies.
  const T* unfold(const T* padded, Tile& tile, T* copies) const {
    const Index pitch = unfolded_pitch();
    for (Index i = 0; i < tile.cells * cell_size_; ++i) {
      const T* from = padded + std::exchange(tile.patches[i], i * pitch);
      T* to = copies + i * pitch;
      for (Index y = 0; y < stage_.kernel.y; ++y, from += line_, to += patch_line_) {
        for (Index at = 0; at < patch_line_; at += lanes<T>) store(load(from + at), to + at);
      }
      store(splat<T>(0), to);
    }
    return copies;
  }

  template <int places, int vectors>
  HWY_NOINLINE void multiply_places(const T* padded, const std::int32_t* patches, const T* weights,
                                    T (*results)[panel]) const {
    Vector<T> sums[places][vectors];
#pragma GCC unroll 12
    for (int i = 0; i < places * vectors; ++i) sums[i / vectors][i % vectors] = splat<T>(0);
    for (Index y = 0; y < stage_.kernel.y; ++y, padded += line_) {
      const T* lines[places];
#pragma GCC unroll 8
      for (int i = 0; i < places; ++i) lines[i] = padded + patches[i];
      for (Index k = 0, run = patch_line_; k < run; ++k, weights += panel) {
        const Vector<T> terms[2] = {load(weights), load(weights + lanes<T>)};
#pragma GCC unroll 12
        for (int i = 0; i < places * vectors; ++i) {
          Vector<T>& sum = sums[i / vectors][i % vectors];
          sum = hn::MulAdd(splat(lines[i / vectors][k]), terms[i % vectors], sum);
        }
      }
    }
#pragma GCC unroll 12
    for (int i = 0; i < places * vectors; ++i)
      store(sums[i / vectors][i % vectors], results[i / vectors] + i % vectors * lanes<T>);
  }

  // Pools and activates one vector of filters, and adds the results to the tallies if there are any.
  template <class Activate>
  HWY_INLINE void finish(const Tile& tile, Index filter, const T* sums, Vector<T> biases, Activate activate,
                         const StageValues& out, const Matrix& tallies) const {
    const Index count = std::min<Index>(lanes<T>, filters_ - filter);
    const ChannelRun<T> run{filter, count};
    Vector<T> total = splat<T>(0), squares = splat<T>(0);
    T* values = host_data<T>(out.values);
    auto* winners = host_data<std::uint8_t>(out.winners);
    for (Index cell = 0, at = tile.first * filters_ + filter; cell < tile.cells; ++cell, at += filters_) {
      Vector<T> best = load(sums + cell * cell_size_ * panel);
      if (winners != nullptr) {
        Vector<T> winner = splat<T>(0);
#pragma GCC unroll 3
        for (int slot = 1; slot < 4; ++slot) {
          const Vector<T> sum = load(sums + (4 * cell + slot) * panel);
          const auto wins = hn::Or(hn::Gt(sum, best), hn::IsNaN(sum));
          best = hn::IfThenElse(wins, sum, best);
          winner = hn::IfThenElse(wins, splat(static_cast<T>(slot)), winner);
        }
        std::uint8_t bytes[lanes<T>];
        store_bytes<T>(winner, bytes);
        count == lanes<T> ? std::copy_n(bytes, lanes<T>, winners + at) : std::copy_n(bytes, count, winners + at);
      }
      const Vector<T> result = activate(best + biases);
      run.store_to(result, values + at - filter);
      total = total + result;
      squares = hn::MulAdd(result, result, squares);
    }
    if (!tallies.empty()) run.add_to_tallies(total, squares, tallies);
  }

  // Lists the patches of one filter's winners, with their entries of `factors`.
  HWY_INLINE void list_cells(const Tile& tile, Index filter, const T* factors, const StageValues& out,
                             List<T>& result) const {
    const auto* winners = host_data<std::uint8_t>(out.winners);
    List<T> list = result;
    for (Index cell = 0, at = tile.first * filters_ + filter, step = filters_; cell < tile.cells; ++cell, at += step) {
      list.append(tile.patches[winners != nullptr ? 4 * cell + winners[at] : cell], factors[at]);
    }
    result = list;
  }

  // Gives the next of the dots to each cell whose slope is not zero. Any other cell's value is multiplied by zero.
  HWY_INLINE void scatter(const Tile& tile, const T* dots, int count, T bias, bool stops_at_sums, T* slopes) const {
    T sums[most_cells + 1];
    for (int i = 0; i < count; ++i) sums[i] = bias + sum_of<T>(load(dots + i * lanes<T>));
    sums[count] = 0;
    for (Index cell = 0, next = 0; cell < tile.cells; ++cell, slopes += filters_) {
      const T slope = *slopes;
      *slopes = (stops_at_sums ? 1 : slope) * sums[next];
      next += slope != 0;
    }
  }

  // Adds a piece to the gradient, through a buffer if its last vector would run past the piece's end.
  HWY_INLINE static void add_piece(const Piece& piece, const T* patches, List<T> list, T* gradient) {
    if (list.count == 0) return;
    if (piece.count == piece.size) {
      piece.kernels.add_pieces(patches, list, gradient);
      return;
    }
    T sums[most_piece_vectors * lanes<T>];
    std::fill_n(sums, piece.size, 0);
    piece.kernels.add_pieces(patches, list, sums);
    for (Index i = 0; i < piece.count; ++i) gradient[i] += sums[i];
  }

  static void activation_backward_all(Activation activation, const T* values, const T* slopes, Index count, T* to) {
    Index at = 0;
    for (; at + lanes<T> <= count; at += lanes<T>) {
      store(activation_backward<T>(activation, load(slopes + at), load(values + at)), to + at);
    }
    for (; at < count; ++at)
      to[at] = hn::GetLane(activation_backward<T>(activation, splat(slopes[at]), splat(values[at])));
  }

  Stage stage_;
  Device device_;
  Index filters_, cell_size_;
  Index patch_line_, line_, image_;  // The values in a patch's line, a padded line and a padded image.
  bool is_unfolded_, takes_fours_ = false;
  std::vector<std::int32_t> filter_offsets_;  // Within a packed piece.
  std::vector<Piece> pieces_;
  Index packed_size_ = 0;
  Index tile_cells_ = 0;
  Matrix panels_;  // [panel][term, then the bias][filter]
  Matrix weights_, direction_;
};

}  // namespace

std::unique_ptr<StageOperator> make_convolution(const Stage& stage, const Matrix& like) {
  return with_real_type(like.dtype(), [&]<class T>() HWY_ATTR -> std::unique_ptr<StageOperator> {
    return std::make_unique<CpuConvolution<T>>(stage, like.device());
  });
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(make_convolution);

std::unique_ptr<StageOperator> make_cpu_convolution(const Stage& stage, const Matrix& like) {
  return HWY_DYNAMIC_DISPATCH(make_convolution)(stage, like);
}

}  // namespace tandem
#endif
