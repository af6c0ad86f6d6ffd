// Finds the chunks of a buffer tree, or the ranks, that each query must visit.

#include "core/dispatch.h"
#include "neighbors/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbors/cpu/chunk_masks.cpp"
#include <hwy/foreach_target.h>

#include "neighbors/cpu/keys-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {
namespace {

template <class T, KeyKind kind>
class ChunkMasker {
 public:
  ChunkMasker(const TopTree& top, const KernelMetric& metric, Index cols)
      : measurer_(metric, cols),
        groups_(top.bounds.rows()),
        side_(top.bounds.cols()),
        bounds_(host_data<T>(top.bounds)),
        lowest_rows_(host_data<std::uint32_t>(top.lowest_rows)) {}

  void mask_home(const T* query, std::uint32_t* masks) const {
    // Among duplicates, the chunk with the lowest rows spares visiting the others.
    std::tuple<T, std::uint32_t, Index> home{std::numeric_limits<T>::infinity(), 0, 0};
    for (Index group = 0; group < groups_; ++group) {
      Vector<T> min_keys[vectors_across<T>];
      measurer_.of_node(query, bounds_ + group * side_, min_keys);
      const T nearest = hn::GetLane(least_of<T>(min_keys));
      T values[tree_width];
      for (std::uint32_t near = lanes_within<T>(min_keys, nearest, values); near != 0; near &= near - 1) {
        const Index chunk = group * tree_width + std::countr_zero(near);
        home = std::min(home, {nearest, lowest_rows_[chunk], chunk});
      }
      masks[group] = 0;
    }
    masks[std::get<Index>(home) / tree_width] = 1U << std::get<Index>(home) % tree_width;
  }

  void mask_reach(const T* query, T limit, std::uint32_t worst_row, std::uint32_t* masks) const {
    for (Index group = 0; group < groups_; ++group) {
      Vector<T> min_keys[vectors_across<T>];
      measurer_.of_node(query, bounds_ + group * side_, min_keys);
      T values[tree_width];
      masks[group] = lanes_within<T>(min_keys, limit, values);
      for (std::uint32_t near = masks[group]; near != 0; near &= near - 1) {
        const int lane = std::countr_zero(near);
        if (values[lane] == limit && lowest_rows_[group * tree_width + lane] >= worst_row) masks[group] ^= 1U << lane;
      }
    }
  }

  void mask(const Matrix& queries, const Neighbors& worst, const Matrix& masks) const {
    const T* query = host_data<T>(queries);
    const T* limits = host_data<T>(worst.distances);
    const Index* worst_rows = host_data<Index>(worst.indices);
    auto* own = host_data<std::uint32_t>(masks);
    for (Index i = 0; i < queries.rows(); ++i, query += queries.cols(), own += groups_) {
      limits == nullptr ? mask_home(query, own) : mask_reach(query, limits[i], worst_rows[i], own);
    }
  }

 private:
  Measurer<T, kind> measurer_;
  Index groups_, side_;
  const T* bounds_;
  const std::uint32_t* lowest_rows_;
};

}  // namespace

void mask_chunks(const TopTree& top, const KernelMetric& metric, const Matrix& queries, const Neighbors& worst,
                 const Matrix& masks) {
  with_real_type(queries.dtype(), [&]<class T>() HWY_ATTR {
    if (metric.is_euclidean()) {
      ChunkMasker<T, KeyKind::euclidean>(top, metric, queries.cols()).mask(queries, worst, masks);
    } else if (metric.has_codes) {
      ChunkMasker<T, KeyKind::with_codes>(top, metric, queries.cols()).mask(queries, worst, masks);
    } else {
      ChunkMasker<T, KeyKind::without_codes>(top, metric, queries.cols()).mask(queries, worst, masks);
    }
  });
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(mask_chunks);

void mask_chunks_on_cpu(const TopTree& top, const KernelMetric& metric, const Matrix& queries, const Neighbors& worst,
                        const Matrix& masks) {
  HWY_DYNAMIC_DISPATCH(mask_chunks)(top, metric, queries, worst, masks);
}

}  // namespace tandem
#endif
