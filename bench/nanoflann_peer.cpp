// nanoflann as a library for contenders.py, with its column count fixed at compile time and its queries in parallel.

#include <tbb/parallel_for.h>

#include <cstdint>
#include <memory>
#include <nanoflann.hpp>

namespace {

struct Points {
  std::size_t kdtree_get_point_count() const { return rows; }
  float kdtree_get_pt(std::size_t row, std::size_t col) const { return values[row * cols + col]; }
  template <class Box>
  bool kdtree_get_bbox(Box& /*box*/) const {
    return false;
  }

  const float* values;
  std::size_t rows, cols;
};

struct AnyTree {
  virtual ~AnyTree() = default;
  virtual void search(const float* queries, int count, std::size_t k, std::uint32_t* rows, float* squares) const = 0;
};

template <int fixed_cols, class Metric>
struct Tree final : AnyTree {
  Tree(const Points& given, int leaf_size)
      : points(given),
        index(static_cast<int>(given.cols), points, nanoflann::KDTreeSingleIndexAdaptorParams(leaf_size)) {}

  void search(const float* queries, int count, std::size_t k, std::uint32_t* rows, float* squares) const override {
    tbb::parallel_for(0, count,
                      [&](int i) { index.knnSearch(queries + i * points.cols, k, rows + i * k, squares + i * k); });
  }

  Points points;
  nanoflann::KDTreeSingleIndexAdaptor<Metric, Points, fixed_cols, std::uint32_t> index;
};

}  // namespace

// The tree lasts as long as the process.
extern "C" void* build(const float* values, int rows, int cols, int leaf_size) {
  const Points points{values, static_cast<std::size_t>(rows), static_cast<std::size_t>(cols)};
  using Unrolled = nanoflann::L2_Adaptor<float, Points>;
  std::unique_ptr<AnyTree> tree;
  if (cols == 3) {
    tree = std::make_unique<Tree<3, nanoflann::L2_Simple_Adaptor<float, Points>>>(points, leaf_size);
  } else if (cols == 10) {
    tree = std::make_unique<Tree<10, Unrolled>>(points, leaf_size);
  } else {
    tree = std::make_unique<Tree<-1, Unrolled>>(points, leaf_size);
  }
  return tree.release();
}

extern "C" void search(const void* tree, const float* queries, int count, int k, std::uint32_t* rows, float* squares) {
  static_cast<const AnyTree*>(tree)->search(queries, count, k, rows, squares);
}
