#pragma once

#include <algorithm>
#include <numeric>

#include "core/random.h"
#include "core/threads.h"
#include "neighbors/query/backend.h"

namespace tandem {

// How many rows a sample needs to cut `chunks` chunks of about equal size.
inline Index sample_size(Index chunks, Index cols) {
  return std::clamp<Index>((Index{1} << 25) / cols, 256 * chunks, 4096 * chunks);
}

// One row at random from each run of `step` rows. Even steps could alias with a grid.
inline std::vector<Index> sampled_rows(Index rows, Index step) {
  Random random(0);
  std::vector<Index> sample;
  for (Index first = 0; first < rows; first += step)
    sample.push_back(first + random.below(std::min(step, rows - first)));
  return sample;
}

// Assigns rows to chunks by median splits of a sample. Equal values are split by row, so duplicates divide evenly too.
template <class T>
class Partitioner {
 public:
  // `rows` are the numbers of the sample's points, rising.
  Partitioner(std::vector<T> sample, std::vector<Index> rows, Index cols, Index chunks, AxisWeights weights)
      : cols_(cols), weights_(std::move(weights)), rows_(std::move(rows)), sample_(std::move(sample)), splits_(chunks) {
    std::vector<Index> order(rows_.size());
    std::iota(order.begin(), order.end(), 0);
    split(order, 0, chunks);
  }

  Index chunk_of(const T* point, Index row) const {
    Index first = 0;
    for (Index count = std::ssize(splits_); count > 1;) {
      const Split& split = splits_[first + count / 2];
      const bool goes_right =
          (point[split.axis] > split.value) | ((point[split.axis] == split.value) & (row >= split.row));
      first += goes_right * (count / 2);
      count = (count + goes_right) / 2;
    }
    return first;
  }

 private:
  struct Split {
    Index axis = 0;
    T value = 0;
    Index row = 0;
  };

  // Measures width by the range of the middle nine tenths, which one far outlier does not move.
  Index widest_axis(std::span<const Index> order) const {
    const std::size_t step = 1 + order.size() / 512;
    std::pair<T, Index> widest{0, 0};
    for (Index axis = 0; axis < cols_; ++axis) {
      std::vector<T> values;
      for (std::size_t i = 0; i < order.size(); i += step) values.push_back(sample_[order[i] * cols_ + axis]);
      std::ranges::sort(values);
      const T width = values[values.size() - 1 - values.size() / 20] - values[values.size() / 20];
      widest = std::max(widest, {weights_.empty() ? width : width * static_cast<T>(weights_[axis]), axis});
    }
    return widest.second;
  }

  void split(std::span<Index> order, Index first_chunk, Index chunks) {
    if (chunks == 1 || order.empty()) return;
    const Index axis = widest_axis(order);
    const Index left = std::ssize(order) * (chunks / 2) / chunks;
    std::ranges::nth_element(order, order.begin() + left, {},
                             [&](Index i) { return std::pair(sample_[i * cols_ + axis], i); });
    splits_[first_chunk + chunks / 2] = {axis, sample_[order[left] * cols_ + axis], rows_[order[left]]};
    parallel_for(2, [&](Index half) {
      half == 0 ? split(order.first(left), first_chunk, chunks / 2)
                : split(order.subspan(left), first_chunk + chunks / 2, chunks - chunks / 2);
    });
  }

  Index cols_;
  AxisWeights weights_;
  std::vector<Index> rows_;
  std::vector<T> sample_;
  std::vector<Split> splits_;  // [chunk]: the split between it and the chunk before.
};

}  // namespace tandem
