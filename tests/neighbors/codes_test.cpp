// Searches with columns of codes, against the same rows with a one-hot column for each code.

#include <cmath>

#include "core/dispatch.h"
#include "core/random.h"
#include "neighbors/execute/state.h"
#include "support/testing.h"
#include "tandem/neighbors/estimates.h"

namespace tandem {
namespace {

// Rows of numbers, followed by one category whose code fills two columns.
struct CodedRows {
  Index numbers = 2;
  Index values = 40;
  Index spacing = 250;  // Between the codes that are in use.
  double size = 2;      // The numbers lie on a grid from 0 up to this, so that many distances tie.

  // Queries also have the code -1, which no reference row has.
  Matrix make(Index rows, Dtype dtype, bool are_queries = false) const {
    const Matrix coded(rows, numbers + 2, dtype);
    coded.generate([&, random = Random(are_queries ? 2 : 1), code = Index{0}](Index row, Index col) mutable {
      if (col < numbers) return size * static_cast<double>(random.below(64)) / 64;
      if (col == numbers) code = are_queries && row % 5 == 0 ? -1 : spacing * random.below(values);
      return static_cast<double>(code);
    });
    return coded;
  }

  // The code -1 has the last column.
  Matrix one_hot(const Matrix& coded) const {
    const Matrix dense(coded.rows(), numbers + values + 1, coded.dtype());
    dense.generate([&, given = coded.to_vector<double>()](Index row, Index col) -> double {
      const double value = given[row * coded.cols() + std::min(col, numbers)];
      if (col < numbers) return value;
      return col - numbers == (value < 0 ? values : static_cast<Index>(value) / spacing) ? 1 : 0;
    });
    return dense;
  }

  IndexOptions with_codes(IndexOptions options) const {
    options.code_columns = {numbers, numbers + 1};
    return options;
  }
};

// For each query, every (distance, row) in order. Only the first `wrapping` columns have the box's one period.
template <class T>
auto rank_dense(const Matrix& points, const Matrix& queries, const IndexOptions& options, Index wrapping) {
  const std::span<const T> p = points.values<T>();
  const std::span<const T> q = queries.values<T>();
  const Index cols = points.cols();
  std::vector<std::vector<std::pair<double, Index>>> all(queries.rows());
  for (Index query = 0; query < queries.rows(); ++query) {
    for (Index row = 0; row < points.rows(); ++row) {
      T key = 0;
      for (Index col = 0; col < cols; ++col) {
        T gap = std::abs(q[query * cols + col] - p[row * cols + col]);
        if (!options.box.empty() && col < wrapping) gap = std::min(gap, static_cast<T>(options.box[0]) - gap);
        if (options.metric == Metric::euclidean) key = std::fma(gap, gap, key);
        if (options.metric == Metric::manhattan) key += gap;
        if (options.metric == Metric::chebyshev) key = std::max(key, gap);
      }
      all[query].emplace_back(key, row);
    }
    std::ranges::sort(all[query]);
    if (options.metric != Metric::euclidean) continue;
    for (auto& [key, row] : all[query]) key = std::sqrt(static_cast<T>(key));
  }
  return all;
}

std::vector<std::pair<double, Index>> pairs_of(const Neighbors& found) {
  const std::vector<Index> rows = found.indices.to_vector<Index>();
  std::vector<std::pair<double, Index>> pairs;
  for (const double distance : found.distances.to_vector<double>()) pairs.emplace_back(distance, rows[pairs.size()]);
  return pairs;
}

// Checks the nearest rows, the counts and the lists, before and after the index is stored.
void expect_as_one_hot(const CodedRows& kind, Index rows, const IndexOptions& options, Dtype dtype,
                       const Device& device, Index k = 30) {
  const Matrix points = kind.make(rows, dtype);
  const MatrixSource queries(kind.make(20, dtype, true));
  const auto expected = with_real_type(dtype, [&]<class T>() {
    return rank_dense<T>(kind.one_hot(points), kind.one_hot(read_all(queries)), options, kind.numbers);
  });
  const double radius = expected[0][k - 1].first;  // Query 0 has no row of its own code.
  std::vector<std::pair<double, Index>> nearest;
  std::vector<std::pair<double, Index>> within;
  std::vector<Index> counts;
  for (const auto& ranking : expected) {
    counts.push_back(std::ranges::count_if(ranking, [&](const auto& hit) { return hit.first <= radius; }));
    nearest.insert(nearest.end(), ranking.begin(), ranking.begin() + k);
    within.insert(within.end(), ranking.begin(), ranking.begin() + counts.back());
  }

  const NeighborIndex built(MatrixSource(points), device, kind.with_codes(options));
  SCOPED_TRACE(testing::Message() << to_string(options.metric) << ", " << to_string(built.plan(k)));
  for (const NeighborIndex& index : {built, NeighborIndex(built.arrays(), device)}) {
    EXPECT_EQ(pairs_of(index.search(queries, k)), nearest);
    EXPECT_EQ(index.count_within(queries, radius), counts);
    EXPECT_EQ(pairs_of(index.within(queries, radius).found), within);
    EXPECT_EQ(index.points().to_vector<double>(), points.to_vector<double>());
    EXPECT_EQ(index.options().code_columns, built.options().code_columns);
  }
}

const std::vector<IndexOptions>& each_algorithm() {
  static const std::vector<IndexOptions> all = {
      {NeighborAlgorithm::kd_tree}, {NeighborAlgorithm::brute}, {.chunks = 5, .batch_queries = 7}};
  return all;
}

ON_EVERY_DEVICE(SearchCodesTest);

TEST_P(SearchCodesTest, EveryAlgorithmAndMetricAgreesWithOneHotRows) {
  for (IndexOptions options : each_algorithm()) {
    for (const Metric metric : {Metric::euclidean, Metric::manhattan, Metric::chebyshev}) {
      options.metric = metric;
      for (const std::vector<double>& box : {std::vector<double>(), {2}}) {
        options.box = box;
        expect_as_one_hot({}, 1100, options, dtype(), device());
      }
    }
  }
}

TEST_P(SearchCodesTest, RowsThatDoNotFitTheDeviceAgreeWithOneHotRows) {
  const Device tight = device().with_memory_limit(12'000 * size_of(dtype()));
  expect_as_one_hot({.spacing = 1}, 3000, {}, dtype(), tight);
  const NeighborIndex whole(CodedRows().make(3000, dtype()), CodedRows().with_codes({}));
  const NeighborIndex moved(whole.arrays(), tight);
  const MatrixSource queries(CodedRows().make(20, dtype(), true));
  EXPECT_EQ(pairs_of(moved.search(queries, 30)), pairs_of(whole.search(queries, 30)));
}

// No column of numbers then keeps the empty places of a leaf, a node or the top tree at an infinite distance.
TEST_P(SearchCodesTest, RowsOfCodesAloneMeetNoAbsentPoints) {
  for (const IndexOptions& options : each_algorithm()) {
    for (const Index rows : {3, 70}) {
      const Matrix points(rows, 4, dtype());
      points.generate([](Index row, Index) { return 7 * row; });
      IndexOptions coded = options;
      coded.code_columns = {3, 2, 1, 0};
      const NeighborIndex index(MatrixSource(points), device(), coded);
      const MatrixSource query(points.row(2));
      EXPECT_THAT(index.count_within(query, 2), testing::ElementsAre(rows));
      EXPECT_EQ(pairs_of(index.search(query, 3)), (std::vector<std::pair<double, Index>>{{0, 2}, {2, 0}, {2, 1}}));
    }
  }
}

TEST_P(SearchCodesTest, EstimatesAgreeWithOneHotRows) {
  for (const double size : {2.0, 0.0}) {  // With size 0, every row has many duplicates.
    const CodedRows kind{.size = size};
    const Matrix points = kind.make(500, dtype());
    const Matrix queries = kind.make(20, dtype(), true);
    const Matrix labels(500, 1, Dtype::int64);
    labels.generate([](Index row, Index) { return row % 3; });
    const auto estimates = [&](const NeighborIndex& index, const Matrix& asked) {
      const OutlierFactors own = find_outlier_factors(index, 6);
      return std::array{neighbor_votes(index, MatrixSource(asked), labels, 3, {20, Weights::distance}), own.factors,
                        outlier_factors_of(index, MatrixSource(asked), 6, own)};
    };
    const auto expected = estimates(NeighborIndex(kind.one_hot(points)), kind.one_hot(queries));
    const auto found = estimates(NeighborIndex(MatrixSource(points), device(), kind.with_codes({})), queries);
    for (std::size_t i = 0; i < found.size(); ++i) {
      EXPECT_EQ(found[i].to_vector<double>(), expected[i].to_vector<double>()) << i;
    }
  }
}

TEST_P(SearchCodesTest, TheGapStaysOneBesideVerySmallOrLargeNumbers) {
  const int power = dtype() == Dtype::float32 ? 75 : 600;
  const CodedRows kind;
  for (const double size : {std::ldexp(1.0, -power), std::ldexp(1.0, power)}) {
    for (const double code : {0, 9000}) {
      const Matrix points =
          matrix_of({{size, 0, code, code}, {0, 0, code, code}, {size, 0, 0, 0}, {3 * size, 0, 0, 0}});
      const NeighborIndex built(points, kind.with_codes({NeighborAlgorithm::kd_tree}));
      EXPECT_NE(state_of(built).embedding.exponent(), 0);
      for (const NeighborIndex& index : {built, NeighborIndex(built.arrays(), device())}) {
        const auto root_of_two = matrix_of({{std::sqrt(2.0)}}).at(0, 0);
        EXPECT_EQ(index.search(matrix_of({{size, 0, -1, -1}}), 1).distances.at(0, 0), root_of_two);
        EXPECT_EQ(index.search(matrix_of({{4 * size, 0, 0, 0}}), 1).distances.at(0, 0), size);
      }
    }
  }
  // These queries need another power of two than the index has.
  const NeighborIndex index(matrix_of({{0, 0, 0, 0}, {0, 0, 9000, 9000}}), kind.with_codes({}));
  const double small = std::ldexp(1.0, -power);
  EXPECT_TRUE(is_close(index.search(matrix_of({{small, 0, 9000, 9000}}), 2).distances.to(Dtype::float64),
                       {small, std::sqrt(2.0)}, epsilon()));
  EXPECT_EQ(index.search(matrix_of({{small, 0, 9000, 9000}}), 1).distances.at(0, 0), small);
}

TEST_P(SearchCodesTest, ATreeSplitsBothNumbersAndCodes) {
  for (const double size : {0.001, 4.0}) {
    for (const Index values : {40, 9000}) {
      const CodedRows kind{.values = values, .spacing = 1, .size = size};
      const NeighborIndex index(MatrixSource(kind.make(32'768, dtype())), device(), kind.with_codes({}));
      // A leaf's box is narrow in every column, or some part of each search meets most of the leaves.
      const Tree tree = state_of(index).trees[0].on(Device());
      const std::vector<double> leaves = tree.leaves.to_vector<double>();
      for (Index col = 0; col < tree.cols; ++col) {
        double widths = 0;
        for (Index leaf = 0; leaf < tree.leaf_count; ++leaf) {
          const auto [low, high] = std::ranges::minmax(std::span(&leaves[(leaf * tree.cols + col) * 32], 32));
          widths += high - low;
        }
        const double whole = col < kind.numbers ? size : static_cast<double>(values);
        EXPECT_LT(widths / static_cast<double>(tree.leaf_count), whole / 3) << size << ", " << values << ", " << col;
      }
    }
  }
}

TEST(SearchCodes, HoldForALongListOfNeighbours) {
  for (const IndexOptions& options : each_algorithm()) expect_as_one_hot({}, 1100, options, Dtype::float32, {}, 600);
}

TEST(SearchCodes, DoNotHideHowManyDimensionsTheNumbersFill) {
  const CodedRows wide{.numbers = 40, .values = 9000, .spacing = 1, .size = 4};
  EXPECT_EQ(NeighborIndex(wide.make(20'000, Dtype::float32), wide.with_codes({})).algorithm(),
            NeighborAlgorithm::brute);

  const Matrix narrow(20'000, 11);
  narrow.generate([random = Random(1), code = 0.0](Index, Index col) mutable {
    if (col % 2 == 1) code = static_cast<double>(random.below(9000));
    return col < 3 ? 4 * random.uniform() : code;
  });
  EXPECT_EQ(NeighborIndex(narrow, {.code_columns = {3, 4, 5, 6, 7, 8, 9, 10}}).algorithm(), NeighborAlgorithm::kd_tree);
}

TEST(SearchCodes, RefuseWhatCannotBeMeant) {
  const Matrix points = CodedRows().make(50, Dtype::float32);
  const auto build = [&](const IndexOptions& options) { return NeighborIndex(points, options); };
  EXPECT_TRUE(throws<OptionError>([&] { build({.metric = Metric::cosine, .code_columns = {2}}); }, "not cosine"));
  EXPECT_TRUE(throws<ShapeError>([&] { build({.code_columns = {4}}); }, "column 4 is outside 0:4"));
  EXPECT_TRUE(throws<ShapeError>([&] { build({.code_columns = {-1}}); }, "column -1 is outside 0:4"));
  EXPECT_TRUE(throws<OptionError>([&] { build({.code_columns = {2, 3, 2}}); }, "column 2 is given twice"));
  EXPECT_TRUE(
      throws<OptionError>([&] { build({.box = {2, 2, 0, 5}, .code_columns = {2, 3}}); }, "column 3 holds codes"));
  EXPECT_EQ(pairs_of(build({.box = {2, 2, 0, 0}, .code_columns = {2, 3}}).search(points, 9)),
            pairs_of(build({.box = {2}, .code_columns = {2, 3}}).search(points, 9)));
  EXPECT_FALSE(build({}).arrays().tensors.contains("code_columns"));

  const auto reopen = [&](const Matrix& columns, const std::string& exponent = "0") {
    IndexArrays arrays = build({.code_columns = {2, 3}}).arrays();
    arrays.tensors["code_columns"] = columns;
    arrays.metadata["scale_exponent"] = exponent;
    return NeighborIndex(arrays, Device());
  };
  EXPECT_TRUE(throws<ShapeError>([&] { reopen(Matrix(1, 1, std::vector<Index>{9})); }, "outside 0:4"));
  EXPECT_TRUE(throws<Error>([&] { reopen(Matrix(1, 1, std::vector{2.5})); }, "code_columns"));
  for (const std::string exponent : {"-200", "200"}) {
    EXPECT_TRUE(throws<DataError>([&] { reopen(Matrix(1, 1, std::vector<Index>{2}), exponent); }, "unsound scale"));
  }
}

}  // namespace
}  // namespace tandem
