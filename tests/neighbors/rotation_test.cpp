// Trees whose boxes follow the rows' principal axes.

#include <cmath>

#include "distributed/ranks.h"
#include "neighbors/execute/state.h"
#include "support/testing.h"
#include "tandem/model/saved_index.h"
#include "tandem/neighbors/index.h"

namespace tandem {
namespace {

// The columns of the index's boxes, or 0 if it is not rotated.
Index rotated_cols(const NeighborIndex& index) {
  const IndexArrays arrays = index.arrays();
  return arrays.tensors.contains("tree0_frame") ? arrays.tensors.at("tree0_boxes").cols() / 64 : 0;
}

Matrix changed(const Matrix& rows, const std::function<double(double value, Index row, Index col)>& change) {
  const std::vector<double> values = rows.to_vector<double>();
  Matrix result = rows.create();
  result.generate([&](Index row, Index col) { return change(values[row * rows.cols() + col], row, col); });
  return result;
}

void expect_same(const Neighbors& found, const Neighbors& expected) {
  EXPECT_EQ(found.indices.to_vector<Index>(), expected.indices.to_vector<Index>());
  EXPECT_EQ(found.distances.to_vector<double>(), expected.distances.to_vector<double>());
}

void expect_exact(const NeighborIndex& index, const Matrix& queries, Index k, const SearchOptions& options = {}) {
  const NeighborIndex brute(index.points(), {.algorithm = NeighborAlgorithm::brute});
  const Matrix asked = queries.to(Device()).to(index.dtype());
  expect_same(index.search(asked, k, options), brute.search(asked, k, options));
}

ON_EVERY_DEVICE(RotationSearchTest);

TEST_P(RotationSearchTest, IsExactNearAndFarFromTheRows) {
  for (const auto& [cols, box_cols] : {std::pair<Index, Index>{4, 4}, {7, 4}, {37, 4}}) {
    const Matrix points = correlated_rows(20000, cols, 0).to(dtype());
    const NeighborIndex index(MatrixSource(points), device(), {.algorithm = NeighborAlgorithm::kd_tree});
    ASSERT_EQ(rotated_cols(index), box_cols);
    expect_exact(index, correlated_rows(200, cols, 1), 5);
    expect_exact(index, points.slice(0, 100), 5, {.exclude_own_row = true});
    for (const double scale : {1.0, 1e2, 1e4, 1e6, 1e17}) {
      expect_exact(index, changed(random_matrix(8, cols, 2), [&](double x, Index, Index) { return scale * x; }), 5);
    }
  }
}

// Rotating rounds the far rows by more than the gaps between them, which often tie.
TEST_P(RotationSearchTest, IsExactForAFewRowsFarFromTheCentre) {
  const double far = dtype() == Dtype::float32 ? 0x1p23 : 0x1p52;
  const Matrix points = changed(correlated_rows(200'000, 7, 0), [&](double x, Index row, Index) {
                          return row < 400 ? far + std::round(x) : far / 64 * x;
                        }).to(dtype());
  const NeighborIndex index(MatrixSource(points), device());
  ASSERT_GT(rotated_cols(index), 0);
  const Matrix queries = points.slice(0, 400);
  expect_exact(index, queries, 5);
  const NeighborIndex brute(points.slice(0, 400), {.algorithm = NeighborAlgorithm::brute});
  expect_same(index.within(MatrixSource(queries), 1).found, brute.within(MatrixSource(queries), 1).found);
}

TEST_P(RotationSearchTest, MovesBetweenDevices) {
  const Matrix points = correlated_rows(20000, 7, 0).to(dtype());
  for (const auto& [from, to] : {std::pair(Device(), device()), {device(), Device()}}) {
    const NeighborIndex index(NeighborIndex(MatrixSource(points), from).arrays(), to);
    ASSERT_EQ(rotated_cols(index), 4);
    expect_exact(index, correlated_rows(50, 7, 1), 5);
  }
}

TEST(Rotation, IsExactOnSeveralDevicesAndRanks) {
  const Matrix points = correlated_rows(40000, 7, 0);
  const MatrixSource queries(correlated_rows(600, 7, 1));
  const NeighborIndex brute(points, {.algorithm = NeighborAlgorithm::brute});
  const Neighbors nearest = brute.search(queries, 5);
  const Neighbors near = brute.search(queries, 5, {.radius = 0.2});
  const NeighborLists lists = brute.within(queries, 0.2);
  const auto check = [&](const NeighborIndex& index) {
    EXPECT_TRUE(state_of(index).trees[0].is_rotated());
    expect_same(index.search(queries, 5), nearest);
    expect_same(index.search(queries, 5, {.radius = 0.2}), near);
    expect_same(index.within(queries, 0.2).found, lists.found);
  };
  for (const std::string& name : device_pairs()) check(NeighborIndex(MatrixSource(points), Device(name)));
  on_ranks(2, [&](const Cluster& cluster) {
    check(NeighborIndex(MatrixSource(own_rows(points, cluster)), {}, {}, cluster));
  });
}

TEST(Rotation, IsLeftOutWhereItCannotHelp) {
  const Matrix points = correlated_rows(20000, 7, 0);
  const auto after = [&](const auto& change) {
    return rotated_cols(NeighborIndex(changed(points, change).to(Dtype::float32)));
  };
  EXPECT_EQ(after([](double x, Index, Index) { return x; }), 4);
  EXPECT_EQ(after([](double x, Index, Index) { return std::sin(1e6 * x); }), 0) << "independent columns";
  EXPECT_EQ(after([](double x, Index, Index) { return std::round(x); }), 0) << "twins";
  EXPECT_EQ(after([](double x, Index row, Index col) { return row % 10 + col == 0 ? -1e6 : x; }), 0) << "far rows";
  EXPECT_EQ(after([](double x, Index, Index) { return 1e-22 * x; }), 4) << "tiny rows are stored larger";
  EXPECT_EQ(after([](double x, Index, Index) { return 1e17 * x; }), 0) << "keys that nearly overflow";
  EXPECT_EQ(after([](double, Index, Index) { return 1; }), 0) << "one point";
  EXPECT_EQ(rotated_cols({MatrixSource(points), Device(), IndexOptions{.metric = Metric::manhattan}}), 0);
  EXPECT_EQ(rotated_cols({MatrixSource(points), Device(), IndexOptions{.box = {100}}}), 0);
}

TEST(Rotation, IsCheckedWhenItIsOpened) {
  const NeighborIndex index(correlated_rows(20000, 7, 0));
  for (const Index damaged_row : {0, 3}) {
    IndexArrays arrays = index.arrays();
    Matrix& rotation = arrays.tensors.at("tree0_frame");
    rotation = changed(rotation, [&](double x, Index row, Index) {
      return row != damaged_row ? x : row == 0 ? NAN : 1.01 * x;
    });
    EXPECT_TRUE(throws<DataError>([&] { NeighborIndex(arrays, Device()); }, "unsound frame"));
  }
  IndexArrays arrays = index.arrays();
  arrays.metadata["metric"] = "manhattan";
  EXPECT_TRUE(throws<DataError>([&] { NeighborIndex(arrays, Device()); }, "cannot have a frame"));
}

TEST(Rotation, IsSavedWithItsIndex) {
  const SavedIndex saved = index_table(Table(correlated_rows(20000, 7, 0)), {}, Scale::none, {}, {.device = "cpu"},
                                       Table(Matrix(0, 7, Dtype::float64)), 5);
  expect_exact(SavedIndex::from_bytes(saved.to_bytes()).index, correlated_rows(50, 7, 1), 5);
}

TEST(Rotation, OpensAsVersion3WroteIt) {
  const NeighborIndex index = SavedIndex::load(program_folder() / "test_data/version_3/index.tandem").index;
  EXPECT_EQ(rotated_cols(index), 4);
  EXPECT_TRUE(is_close(index.points(), correlated_rows(1100, 5, 0).to_vector<double>(), 1e-6));
  expect_exact(index, correlated_rows(200, 5, 1), 5);
}

}  // namespace
}  // namespace tandem
