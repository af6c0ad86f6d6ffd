// Which chunks of a buffer tree each query must wait for.

#include "core/dispatch.h"
#include "neighbors/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neighbors/cpu/chunk_masks.cpp"
#include <hwy/foreach_target.h>

#include "neighbors/cpu/keys-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tandem::HWY_NAMESPACE {
namespace {

template <class T, bool is_euclidean>
class Marker {
 public:
  Marker(const TopTree& top, const KernelMetric& ruler, Index cols)
      : measurer_(ruler, cols),
        groups_(top.boxes.rows()),
        side_(top.boxes.cols()),
        boxes_(host_data<T>(top.boxes)),
        lowest_rows_(host_data<std::uint32_t>(top.lowest_rows)) {}

  void mark_home(const T* query, std::uint32_t* marks) const {
    // Among twins, the chunk with the lowest rows spares visiting the others.
    std::tuple<T, std::uint32_t, Index> home{std::numeric_limits<T>::infinity(), 0, 0};
    for (Index group = 0; group < groups_; ++group) {
      Vector<T> bounds[vectors_across<T>];
      measurer_.of_node(query, boxes_ + group * side_, bounds);
      const T nearest = hn::GetLane(least_of<T>(bounds));
      T values[tree_width];
      for (std::uint32_t near = lanes_within<T>(bounds, nearest, values); near != 0; near &= near - 1) {
        const Index chunk = group * tree_width + std::countr_zero(near);
        home = std::min(home, {nearest, lowest_rows_[chunk], chunk});
      }
      marks[group] = 0;
    }
    marks[std::get<Index>(home) / tree_width] = 1U << std::get<Index>(home) % tree_width;
  }

  void mark_reach(const T* query, T limit, std::uint32_t worst_row, std::uint32_t* marks) const {
    for (Index group = 0; group < groups_; ++group) {
      Vector<T> bounds[vectors_across<T>];
      measurer_.of_node(query, boxes_ + group * side_, bounds);
      T values[tree_width];
      marks[group] = lanes_within<T>(bounds, limit, values);
      for (std::uint32_t near = marks[group]; near != 0; near &= near - 1) {
        const int lane = std::countr_zero(near);
        if (values[lane] == limit && lowest_rows_[group * tree_width + lane] >= worst_row) marks[group] ^= 1U << lane;
      }
    }
  }

  void mark(const Matrix& queries, const Neighbors& worst, const Matrix& marks) const {
    const T* query = host_data<T>(queries);
    const T* limits = host_data<T>(worst.distances);
    const Index* worst_rows = host_data<Index>(worst.indices);
    auto* own = host_data<std::uint32_t>(marks);
    for (Index i = 0; i < queries.rows(); ++i, query += queries.cols(), own += groups_) {
      limits == nullptr ? mark_home(query, own) : mark_reach(query, limits[i], worst_rows[i], own);
    }
  }

 private:
  Measurer<T, is_euclidean> measurer_;
  Index groups_, side_;
  const T* boxes_;
  const std::uint32_t* lowest_rows_;
};

}  // namespace

void mark_chunks(const TopTree& top, const KernelMetric& ruler, const Matrix& queries, const Neighbors& worst,
                 const Matrix& marks) {
  with_real_type(queries.dtype(), [&]<class T>() HWY_ATTR {
    ruler.is_euclidean() ? Marker<T, true>(top, ruler, queries.cols()).mark(queries, worst, marks)
                         : Marker<T, false>(top, ruler, queries.cols()).mark(queries, worst, marks);
  });
}

}  // namespace tandem::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tandem {

HWY_EXPORT(mark_chunks);

void mark_chunks_on_cpu(const TopTree& top, const KernelMetric& ruler, const Matrix& queries, const Neighbors& worst,
                        const Matrix& marks) {
  HWY_DYNAMIC_DISPATCH(mark_chunks)(top, ruler, queries, worst, marks);
}

}  // namespace tandem
#endif
