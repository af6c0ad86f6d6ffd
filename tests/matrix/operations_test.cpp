#include "tandem/matrix/operations.h"

#include <hwy/targets.h>

#include <cmath>
#include <numeric>

#include "support/testing.h"

namespace tandem {
namespace {

using testing::ElementsAre;
using Formula = std::function<double(Index, Index)>;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// A matrix's values by row and column, as they are now.
Formula snapshot(const Matrix& matrix) {
  return [values = matrix.to_vector<double>(), cols = matrix.cols()](Index row, Index col) {
    return values[row * cols + col];
  };
}

testing::AssertionResult follows(const Matrix& matrix, const Formula& formula, double tolerance) {
  std::vector<double> expected;
  expected.reserve(matrix.size());
  for (Index i = 0; i < matrix.size(); ++i) expected.push_back(formula(i / matrix.cols(), i % matrix.cols()));
  return is_close(matrix, expected, tolerance);
}

double sum_over(Index count, const std::function<double(Index)>& term) {
  long double sum = 0;
  for (Index i = 0; i < count; ++i) sum += term(i);
  return static_cast<double>(sum);
}

ON_EVERY_DEVICE(OperationsTest);

TEST_P(OperationsTest, MapsFollowTheirFormulasAndStayInsideTheirOutput) {
  for (const auto& [rows, cols] : {std::pair<Index, Index>{0, 3}, {1, 1}, {257, 131}}) {
    const Matrix a = random_matrix(rows, cols, 1);
    const Matrix b = random_matrix(rows, cols, 2);
    const Matrix row = random_matrix(1, cols, 3);
    const Matrix column = random_matrix(rows, 1, 4);
    const Formula x = snapshot(a);
    const Formula y = snapshot(b);
    const Formula r = snapshot(row);
    const Formula c = snapshot(column);
    const Matrix guarded = a.create(rows + 2);
    const Matrix out = guarded.slice(1, rows + 1);
    fill(guarded, 77);

    const auto expect = [&](const Formula& formula) {
      EXPECT_TRUE(follows(out, formula, 4 * epsilon()));
      out.copy_from(a);
    };
    add(a, b, out, 2, -3);
    expect([&](Index i, Index j) { return 2 * x(i, j) - 3 * y(i, j); });
    multiply_elements(out, b, out);
    expect([&](Index i, Index j) { return x(i, j) * y(i, j); });
    sigmoid(a, out);
    expect([&](Index i, Index j) { return 1 / (1 + std::exp(-x(i, j))); });
    sigmoid_gradient(a, b, out);
    expect([&](Index i, Index j) { return x(i, j) * y(i, j) * (1 - y(i, j)); });
    add_row(out, row, 0.5);
    expect([&](Index i, Index j) { return x(i, j) + 0.5 * r(0, j); });
    scale_columns(out, row);
    expect([&](Index i, Index j) { return x(i, j) * r(0, j); });
    scale_rows(out, column);
    expect([&](Index i, Index j) { return x(i, j) * c(i, 0); });
    EXPECT_TRUE(follows(a + b, [&](Index i, Index j) { return x(i, j) + y(i, j); }, epsilon()));
    EXPECT_TRUE(follows(a - b, [&](Index i, Index j) { return x(i, j) - y(i, j); }, epsilon()));
    for (const Index guard : {Index{0}, rows + 1}) {
      EXPECT_TRUE(is_close(guarded.row(guard), std::vector(cols, 77.0), 0));
    }
  }
}

TEST_P(OperationsTest, ExtremeValuesSaturateAndNaNPassesThrough) {
  const Matrix a = matrix_of({{-1000, 0, 2, 1000, not_a_number}});
  const Matrix out = a.create();
  sigmoid(a, out);
  EXPECT_TRUE(is_close(out, {0, 0.5, 1 / (1 + std::exp(-2)), 1, not_a_number}, 2 * epsilon()));
  log_elements(a, out);
  const double floor = std::log(dtype() == Dtype::float32 ? 0x1p-126 : 0x1p-1022);
  EXPECT_TRUE(is_close(out, {floor, floor, std::log(2), std::log(1000), not_a_number}, 4 * epsilon()));
  clip(a, -1, 3);
  EXPECT_TRUE(is_close(a, {-1, 0, 2, 3, not_a_number}, 0));
}

TEST_P(OperationsTest, AnOutputMayOverlapAnInput) {
  const Matrix a = matrix_of({{1, 2}, {3, 4}, {5, 6}});
  add_row(a, a.row(0));
  EXPECT_THAT(a.to_vector<double>(), ElementsAre(2, 4, 4, 6, 6, 8));
  add(a.slice(0, 2), a.slice(0, 2), a.slice(1, 3));
  EXPECT_THAT(a.to_vector<double>(), ElementsAre(2, 4, 4, 8, 8, 12));
  multiply(a.slice(0, 2), a.slice(0, 2), a.slice(0, 2));
  EXPECT_THAT(a.to_vector<double>(), ElementsAre(20, 40, 40, 80, 8, 12));
}

void expect_product(const Matrix& a, const Matrix& b, const Matrix& out, const ProductOptions& options,
                    double epsilon) {
  const Formula x = snapshot(a);
  const Formula y = snapshot(b);
  const Formula before = snapshot(out);
  const Index depth = options.transpose_a ? a.rows() : a.cols();
  multiply(a, b, out, options);
  const Formula after = snapshot(out);
  // A spread of entries that includes the last is enough, and keeps the reference quick.
  for (Index at = out.size() - 1; at >= 0; at -= 1 + out.size() / 1000) {
    const Index i = at / out.cols();
    const Index j = at % out.cols();
    const double sum = sum_over(depth, [&](Index k) {
      return (options.transpose_a ? x(k, i) : x(i, k)) * (options.transpose_b ? y(j, k) : y(k, j));
    });
    ASSERT_NEAR(after(i, j), options.alpha * sum + options.beta * before(i, j),
                static_cast<double>(depth + 4) * epsilon);
  }
}

TEST_P(OperationsTest, ProductsOfEveryFormMatchPlainSums) {
  for (const auto& [rows, cols, depth] :
       {std::array<Index, 3>{0, 2, 2}, {2, 3, 0}, {1, 1, 1}, {67, 70, 131}, {3, 5, 5000}, {330, 321, 325}}) {
    for (const bool transpose_a : {false, true}) {
      for (const bool transpose_b : {false, true}) {
        SCOPED_TRACE(testing::Message() << rows << ' ' << cols << ' ' << depth << ' ' << transpose_a << transpose_b);
        expect_product(transpose_a ? random_matrix(depth, rows, 1) : random_matrix(rows, depth, 1),
                       transpose_b ? random_matrix(cols, depth, 2) : random_matrix(depth, cols, 2),
                       random_matrix(rows, cols, 3), {transpose_a, transpose_b, 0.5, -2}, epsilon());
      }
    }
  }
}

TEST_P(OperationsTest, AProductIgnoresTheOldOutputWhenBetaIsZero) {
  const Matrix out = matrix_of({{not_a_number}});
  multiply(matrix_of({{1, 2}}), matrix_of({{3}, {4}}), out);
  EXPECT_EQ(out.at(0, 0), 11);
  EXPECT_THAT((matrix_of({{1}, {2}}) * matrix_of({{3, 4}})).to_vector<double>(), ElementsAre(3, 4, 6, 8));
}

TEST_P(OperationsTest, ReductionsTakeAnyLength) {
  for (const auto& [rows, cols] : {std::pair<Index, Index>{0, 2}, {1, 1}, {2, 70'001}, {70'001, 2}}) {
    const Matrix a = random_matrix(rows, cols, 0);
    const Formula x = snapshot(a);
    const double tolerance = 8 * epsilon() * std::sqrt(rows + cols);
    EXPECT_TRUE(follows(
        row_sums(a), [&](Index i, Index) { return sum_over(a.cols(), [&](Index j) { return x(i, j); }); }, tolerance));
    EXPECT_TRUE(follows(
        column_sums(a), [&](Index, Index j) { return sum_over(a.rows(), [&](Index i) { return x(i, j); }); },
        tolerance));
    const auto argmax = [&](Index i) {
      Index best = 0;
      for (Index j = 0; j < a.cols(); ++j) best = x(i, j) > x(i, best) ? j : best;
      return best;
    };
    EXPECT_TRUE(follows(row_argmax(a).columns, [&](Index i, Index) { return argmax(i); }, 0));
    EXPECT_TRUE(follows(row_maxima(a), [&](Index i, Index) { return x(i, argmax(i)); }, 0));
    EXPECT_EQ(count_equal(a, a).to_vector<Index>(), std::vector(cols, rows));
  }
}

TEST_P(OperationsTest, ArgmaxTakesTheLowestOfEqualColumns) {
  const Matrix a = random_matrix(3, 100, 0);
  for (const Index col : {97, 66, 35}) a.set(0, col, 5);
  fill(a.row(1), -HUGE_VAL);
  for (const Index col : {70, 50}) a.set(2, col, not_a_number);
  EXPECT_THAT(row_argmax(a).columns.to_vector<Index>(), ElementsAre(35, 0, 50));
}

TEST_P(OperationsTest, SoftmaxNormalisesRowsOfAnySize) {
  const Matrix a = matrix_of({{1000, 1001, -HUGE_VAL}, {-5, -5, -5}});
  EXPECT_THAT(softmax(a, a).to_vector<Index>(), ElementsAre(1, 0));
  const double share = 1 / (1 + std::exp(1));
  EXPECT_TRUE(is_close(a, {share, 1 - share, 0, 1 / 3.0, 1 / 3.0, 1 / 3.0}, 4 * epsilon()));

  const Matrix wide = random_matrix(1, 77, 0);
  const Formula x = snapshot(wide);
  softmax(wide, wide);
  const double total = sum_over(77, [&](Index j) { return std::exp(x(0, j)); });
  EXPECT_TRUE(follows(wide, [&](Index, Index j) { return std::exp(x(0, j)) / total; }, epsilon()));
}

TEST_P(OperationsTest, SoftmaxOfNarrowRowsLeavesTheRowsBelowAlone) {
  const Matrix a = random_matrix(20, 3, 0);
  const Formula x = snapshot(a);
  softmax(a.slice(0, 5), a.slice(0, 5));
  const auto expected = [&](Index i, Index j) {
    return i < 5 ? std::exp(x(i, j)) / sum_over(3, [&](Index k) { return std::exp(x(i, k)); }) : x(i, j);
  };
  EXPECT_TRUE(follows(a, expected, 4 * epsilon()));
}

TEST_P(OperationsTest, MovesTakeRealsAndIntegers) {
  for (const Dtype type : {dtype(), dtype() == Dtype::float32 ? Dtype::int32 : Dtype::int64}) {
    const Matrix a = matrix_of({{1, 2}, {3, 4}, {5, 6}}).to(type);
    EXPECT_THAT(transpose(a).to_vector<int>(), ElementsAre(1, 3, 5, 2, 4, 6));
    EXPECT_THAT(count_equal(a, matrix_of({{1, 0}, {3, 4}, {0, 0}}).to(type)).to_vector<int>(), ElementsAre(2, 1));
    EXPECT_THAT(one_hot(matrix_of({{1.9}, {0.2}}).to(type), 3).to_vector<int>(), ElementsAre(0, 0, 1, 1, 0, 0));

    const Matrix frames = a.create(3, 6);
    stack_frames(a, 1, frames);
    EXPECT_THAT(frames.to_vector<int>(), ElementsAre(1, 2, 1, 2, 3, 4, 1, 2, 3, 4, 5, 6, 3, 4, 5, 6, 5, 6));
    interleave_frames(frames, 3, frames);
    EXPECT_THAT(frames.row(1).to_vector<int>(), ElementsAre(1, 3, 5, 2, 4, 6));

    for (const Device& source : {Device(), device()}) {
      const Matrix out = a.create(2);
      gather_rows(a.to(source), Matrix(1, 4, std::vector<Index>{9, 2, 0, 9}), out, 1);
      EXPECT_THAT(out.to_vector<int>(), ElementsAre(5, 6, 1, 2));
    }
  }
  const Matrix large = random_matrix(45, 71, 0);
  EXPECT_TRUE(follows(transpose(large), [x = snapshot(large)](Index i, Index j) { return x(j, i); }, 0));
}

TEST_P(OperationsTest, APermutationDependsOnItsSeedAlone) {
  std::vector<Index> order = random_permutation(100, 1, device()).to_vector<Index>();
  EXPECT_EQ(order, random_permutation(100, 1).to_vector<Index>());
  EXPECT_NE(order, random_permutation(100, 2).to_vector<Index>());
  std::ranges::sort(order);
  for (Index i = 0; i < 100; ++i) EXPECT_EQ(order[i], i);
}

TEST_P(OperationsTest, NamesWhatDoesNotFit) {
  const Matrix a = random_matrix(2, 3, 0);
  EXPECT_TRUE(throws<ShapeError>([&] { a + transpose(a); }, "add: the second operand must be 2 x 3, not 3 x 2"));
  EXPECT_TRUE(throws<ShapeError>([&] { a* a; }, "cannot multiply 2 x 3 by 2 x 3"));
  EXPECT_TRUE(throws<ShapeError>([&] { multiply(a, a, a, {.transpose_b = true}); }, "the output must be 2 x 2"));
  EXPECT_TRUE(throws<DtypeError>([&] { a + a.to(Dtype::int32); }, "int32"));
  EXPECT_TRUE(throws<DtypeError>([&] { row_sums(a.to(Dtype::int32)); }, "needs float32 or float64"));
  EXPECT_TRUE(throws<ShapeError>([&] { one_hot(matrix_of({{3}}), 3); }, "label 3 is outside 0:3"));
  EXPECT_TRUE(throws<DataError>([&] { one_hot(matrix_of({{not_a_number}}), 3); }, "nan"));
  EXPECT_TRUE(throws<ShapeError>([&] { interleave_frames(a, 0, a); }, "0 frames"));
  EXPECT_TRUE(throws<ShapeError>([&] { gather_rows(a, Matrix(1, 2, std::vector{0, -1}), a); }, "row -1"));
  EXPECT_TRUE(throws<OptionError>([&] { clip(a, 1, 0); }, "limit"));
  if (!device().is_cpu()) {
    EXPECT_TRUE(throws<DeviceError>([&] { a + a.to(Device()); }, "not cpu"));
  }
}

TEST(OperationsOnCpu, SigmoidAndProductsAreAccurateWithEveryInstructionSet) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    for (const auto& [dtype, epsilon] : {std::pair{Dtype::float32, 0x1p-23}, {Dtype::float64, 0x1p-52}}) {
      const Matrix a(71, 71, dtype);
      a.generate([](Index i, Index j) { return static_cast<double>(71 * i + j - 2500) / 32; });
      const Matrix out = a.create();
      sigmoid(a, out);
      const Formula x = snapshot(a);
      const Formula y = snapshot(out);
      EXPECT_TRUE(follows(
          Matrix(71, 71, std::vector(a.size(), 1.0)),
          [&](Index i, Index j) { return y(i, j) * (1 + std::exp(-x(i, j))); }, 4 * epsilon));
      expect_product(out, out, out.clone(), {.alpha = 0.125}, epsilon);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace tandem
