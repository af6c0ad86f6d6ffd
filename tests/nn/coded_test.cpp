#include <hwy/targets.h>

#include <cmath>

#include "core/random.h"
#include "support/testing.h"
#include "tandem/core/threads.h"
#include "tandem/matrix/operations.h"
#include "tandem/nn/objective.h"
#include "tandem/optim/minimize.h"

namespace tandem {
namespace {

// On a GPU these take the pass in registers, the pass by tiles and the pass by products.
constexpr const char* tiny_network = "dense(3) tanh dense(2)";
constexpr const char* tiled_network = "dense(21) sigmoid dense(9) tanh dense(2)";
constexpr const char* wide_network = "dense(260) tanh dense(130) sigmoid dense(2)";

Matrix uniform_values(Index rows, Index cols, Dtype dtype, std::uint64_t seed) {
  Random random(seed);
  Matrix values(rows, cols, dtype);
  values.generate([&](Index, Index) { return 2 * random.uniform() - 1; });
  return values;
}

// On the CPU. A tenth of the codes are unknown, and the low codes are the most frequent.
CodedInputs coded_rows(Index rows, const std::vector<Index>& categories, Dtype dtype) {
  Random random(0);
  CodedInputs inputs{Matrix(rows, std::ssize(categories), dtype), categories};
  inputs.values.generate([&](Index, Index col) {
    if (categories[col] == 0) return 2 * random.uniform() - 1;
    return random.uniform() < 0.1 ? -1 : std::floor(std::pow(random.uniform(), 3) * categories[col]);
  });
  for (const Index count : categories) {
    for (Index i = 0; i < std::max<Index>(1, count); ++i) {
      inputs.offsets.push_back(count == 0 ? std::nan("") : 2 * random.uniform() / count);
      inputs.unknowns.push_back(count == 0 ? std::nan("") : (random.uniform() - 0.5) / std::sqrt(count));
    }
  }
  return inputs;
}

Matrix rows_with_repeats(Index count, Index rows, const Device& device) {
  Matrix list(1, count, Dtype::int64, device);
  list.generate([&](Index, Index i) { return i * i % rows; });
  return list;
}

Matrix members_like(const Network& network, Index members) {
  const Matrix weights = uniform_values(1, members * network.parameters().cols(), network.dtype(), 1);
  add(weights, weights, weights, 0.3, 0);
  return weights.to(network.device());
}

// One problem on codes, beside the same problem on their expansion, on the CPU in float64.
struct CodedProblem {
  CodedProblem(const char* text, Index rows, const std::vector<Index>& categories, Dtype dtype, const Device& device,
               const LossOptions& options = {})
      : inputs(coded_rows(rows, categories, dtype)),
        network(text, std::ssize(inputs.offsets), dtype, device),
        exact(network.to(Device(), Dtype::float64)),
        targets(uniform_values(rows, network.outputs(), dtype, 2)),
        coded(network, inputs, targets, options),
        dense(exact, exactly(expand(inputs)), exactly(targets), options) {}

  static Matrix exactly(const Matrix& matrix) { return matrix.to(Device()).to(Dtype::float64); }

  testing::AssertionResult agree(const Matrix& actual, const Matrix& expected) const {
    const double epsilon = network.dtype() == Dtype::float32 ? 0x1p-23 : 0x1p-52;
    return is_close_to_largest(actual, expected.to_vector<double>(), 64 * epsilon);
  }

  testing::AssertionResult sums_agree(const Matrix& actual, const Matrix& expected) const {
    return agree(column_sums(actual), column_sums(expected));
  }

  void expect_agreement(Index members = 1) {
    SCOPED_TRACE(testing::Message() << to_string(network) << ", " << coded.rows() << " rows, " << members
                                    << " members");
    EXPECT_TRUE(agree(network(inputs), exact(exactly(expand(inputs)))));
    const Matrix weights = members_like(network, members);
    EXPECT_TRUE(sums_agree(coded.loss(weights), dense.loss(exactly(weights))));
    expect_same(coded.evaluate(weights), dense.evaluate(exactly(weights)));
    const Matrix list = rows_with_repeats(70, coded.rows(), network.device());
    expect_same(coded.evaluate_rows(weights, list), dense.evaluate_rows(exactly(weights), list.to(Device())));
  }

  void expect_same(const Evaluation& actual, const Evaluation& expected) const {
    EXPECT_TRUE(sums_agree(actual.loss, expected.loss));
    EXPECT_TRUE(sums_agree(actual.gradient, expected.gradient));
  }

  CodedInputs inputs;
  Network network, exact;
  Matrix targets;
  NetworkObjective coded, dense;
};

ON_EVERY_DEVICE(CodedTest);

TEST_P(CodedTest, ExpandsAsDescribed) {
  const CodedInputs inputs{matrix_of({{2, 0.5, 0, -1}, {-1, 7, 0, 3}, {0, -2, -1, 0}}),
                           {3, 0, 1, 0},
                           {0.25, 0.5, 0.125, 9, 0.75, 9},
                           {1, 2, 3, 9, 4, 9}};
  const Matrix dense = expand(inputs);
  EXPECT_EQ(dense.device(), device());
  EXPECT_EQ(dense.rows(), 3);
  EXPECT_THAT(dense.to_vector<double>(), testing::ElementsAre(-0.25, -0.5, 0.875, 0.5, 0.25, -1,  //
                                                              1, 2, 3, 7, 0.25, 3,                //
                                                              0.75, -0.5, -0.125, -2, 4, 0));
}

TEST_P(CodedTest, AgreesWithTheExpansionAloneAndAsMembers) {
  for (const char* text : {tiny_network, tiled_network, wide_network}) {
    CodedProblem problem(text, 601, {0, 300, 0, 5, 0}, dtype(), device());
    problem.expect_agreement(1);
    problem.expect_agreement(3);
    CodedProblem(text, 1, {0, 300, 0, 5, 0}, dtype(), device()).expect_agreement();
  }
}

TEST_P(CodedTest, AgreesWithoutNumbersWithoutCodesAndWithOneLayer) {
  CodedProblem("dense(2)", 300, {40}, dtype(), device()).expect_agreement(2);
  CodedProblem("dense(50) tanh", 300, {1, 40}, dtype(), device()).expect_agreement(2);
  CodedProblem(tiny_network, 300, {0, 0}, dtype(), device()).expect_agreement(2);
}

// The first looks its codes up. In the second they are spread over runs, and in the third a number is in a category.
TEST_P(CodedTest, AnEmbeddingAgreesWithTheExpansion) {
  const std::vector<Index> categories = {0, 300, 0, 0, 5, 0};
  for (const char* runs : {"numbers=1,category=300,category=2,category=5,plain=1",
                           "plain=299,numbers=4,category=5,plain=1", "category=301,numbers=2,category=5,numbers=1"}) {
    const std::string text = std::string("embed(") + runs + ",waves=3,mixes=2,size=5) dense(170) silu dense(2)";
    // The budget makes several blocks of the rows, of which the last is shorter.
    CodedProblem problem(text.c_str(), 901, categories, dtype(), device().with_memory_limit(size_of(dtype()) << 21));
    problem.expect_agreement(2);
  }
}

TEST_P(CodedTest, AnEmbeddingLooksItsCodesUp) {
  const Device small = device().with_memory_limit(size_of(dtype()) << 22);
  const CodedInputs inputs = coded_rows(1000, {0, 20'000}, dtype());
  const Network network("embed(numbers=1,category=20000,waves=3,mixes=2,size=5) dense(1)", 20'001, dtype(), small);
  NetworkObjective objective(network, inputs, network(inputs));
  EXPECT_EQ(value_of(objective, network.parameters()), 0);
  // A block of one-hot inputs would take a sixteenth of the budget.
  EXPECT_LT(small.memory_in_use() - network.parameters().bytes(), small.memory_limit() / 32);
}

TEST_P(CodedTest, AnEmbeddingTakesGaussNewtonProducts) {
  CodedProblem problem("embed(numbers=2,plain=2,category=4,numbers=1,waves=3,mixes=2,size=5) dense(3) silu dense(2)",
                       70, {0, 0, 0, 0, 4, 0}, dtype(), device());
  const Matrix direction = members_like(problem.network, 1);
  problem.coded.set_curvature(problem.network.parameters(), {}, CurvatureForm::automatic);
  problem.dense.set_curvature(problem.exact.parameters(), {}, CurvatureForm::automatic);
  EXPECT_TRUE(problem.sums_agree(problem.coded.gauss_newton(direction),
                                 problem.dense.gauss_newton(CodedProblem::exactly(direction))));
}

TEST_P(CodedTest, AgreesWithWeightedRowsAndAPenalty) {
  LossOptions options{.loss = Loss::cross_entropy, .l2 = 0.01, .row_weights = std::vector<double>(90)};
  std::ranges::generate(options.row_weights, [random = Random(0)]() mutable { return 3 * random.uniform(); });
  CodedProblem(tiled_network, 90, {0, 300, 0, 5, 0}, dtype(), device(), options).expect_agreement(2);
}

TEST_P(CodedTest, BlocksAndLaunchesAddUp) {
  // The budgets make several blocks of the rows, of which the last is shorter.
  for (const auto& [text, rows, budget] :
       {std::tuple{tiny_network, 5003, 1 << 20}, {tiled_network, 1201, 2 << 20}, {wide_network, 2101, 64 << 20}}) {
    const Device small = device().with_memory_limit(budget).with_tuning({.rows_per_launch = 170});
    CodedProblem(text, rows, {0, 30, 0, 5, 0}, dtype(), small).expect_agreement(2);
  }
}

TEST_P(CodedTest, CountsErrors) {
  CodedProblem problem(tiled_network, 601, {0, 300, 0, 5, 0}, dtype(), device(), {.l2 = 1, .counts_errors = true});
  const double errors = value_of(problem.dense, problem.exact.parameters());
  EXPECT_GT(errors, 100);
  EXPECT_EQ(value_of(problem.coded, problem.network.parameters()), errors);
}

TEST_P(CodedTest, GaussNewtonProductsAgree) {
  CodedProblem problem(tiny_network, 601, {0, 30, 0, 5, 0}, dtype(), device());
  const Matrix direction = members_like(problem.network, 1);
  const Matrix exact_direction = CodedProblem::exactly(direction);
  for (const Matrix& list : {Matrix(), rows_with_repeats(70, 601, device())}) {
    for (const CurvatureForm form : {CurvatureForm::matrix_free, CurvatureForm::stored}) {
      EXPECT_EQ(problem.coded.set_curvature(problem.network.parameters(), list, form), form);
      problem.dense.set_curvature(problem.exact.parameters(), list.to(Device()), form);
      EXPECT_TRUE(
          problem.sums_agree(problem.coded.gauss_newton(direction), problem.dense.gauss_newton(exact_direction)));
      EXPECT_TRUE(
          problem.agree(problem.coded.jacobian_product(direction), problem.dense.jacobian_product(exact_direction)));
    }
  }
}

TEST_P(CodedTest, TheFactorAndTheGramMatrixAgree) {
  CodedProblem problem("dense(40) tanh dense(9) relu dense(3)", 301, {0, 7, 0, 3}, dtype(), device());
  const Matrix& weights = problem.network.parameters();
  const Matrix& exact = problem.exact.parameters();
  LeastSquaresObjective& coded = problem.coded;
  LeastSquaresObjective& dense = problem.dense;
  const Matrix factor = weights.create(30), exact_factor = exact.create(30);
  coded.factor(weights, 60, factor);
  dense.factor(exact, 60, exact_factor);
  EXPECT_TRUE(problem.agree(factor, exact_factor));
  const Matrix gram = weights.create(weights.cols()), exact_gram = exact.create(exact.cols());
  ASSERT_TRUE(coded.gram(weights, gram));
  ASSERT_TRUE(dense.gram(exact, exact_gram));
  EXPECT_TRUE(problem.agree(gram, exact_gram));
}

// An epoch has enough steps for CUDA to record them as a graph.
TEST_P(CodedTest, AdamTakesTheSameStepsAndRepeatsItsBits) {
  CodedProblem problem(tiled_network, 601, {0, 30, 0, 5, 0}, dtype(), device());
  EXPECT_TRUE(problem.coded.can_be_recorded());
  const auto trained = [](NetworkObjective& objective, const Matrix& weights) {
    minimize(objective, weights, AdamOptions{.epsilon = 1e-3, .batch_size = 20},
             {.max_iterations = 1, .reports_verdict = false});
    return weights;
  };
  const Matrix start = members_like(problem.network, 2);
  const Matrix first = trained(problem.coded, start.clone());
  EXPECT_FALSE(problem.agree(first, start));
  EXPECT_TRUE(problem.agree(first, trained(problem.dense, CodedProblem::exactly(start).clone())));
  EXPECT_EQ(trained(problem.coded, start.clone()).to_vector<double>(), first.to_vector<double>());
}

TEST_P(CodedTest, MemoryDoesNotGoWithRowsTimesCategories) {
  // The expansion would take over six times the budget.
  const Index rows = 12'000;
  const Device small = device().with_memory_limit(size_of(dtype()) << 22);
  const CodedInputs inputs = coded_rows(rows, {0, 2200, 0, 5, 0}, dtype());
  const Network network(tiny_network, std::ssize(inputs.offsets), dtype(), small);
  const Matrix& weights = network.parameters();
  NetworkObjective objective(network, inputs, network(inputs));
  EXPECT_EQ(value_of(objective, weights), 0);
  EXPECT_GT(column_sums(objective.evaluate(members_like(network, 3)).loss).at(0, 0), 0);
  EXPECT_LT(small.memory_in_use(), 40 * rows * size_of(dtype()));

  const Matrix direction = members_like(network, 1);
  set_thread_limit(2);  // Each of the CPU's threads expands a chunk.
  for (const CurvatureForm form : {CurvatureForm::matrix_free, CurvatureForm::stored}) {
    objective.set_curvature(weights, {}, form);
    EXPECT_GT((column_sums(objective.gauss_newton(direction)) * transpose(direction)).at(0, 0), 0);
  }
  set_thread_limit(0);
}

TEST_P(CodedTest, NamesWhatDoesNotFit) {
  const Network network("dense(1)", 4, dtype(), device());
  const CodedInputs good{matrix_of({{0.5, 2}, {7, -1}}), {0, 3}, {0, 0, 0, 0}, {0, 0, 0, 0}};
  const auto changed = [&](const auto& change) {
    CodedInputs inputs = good;
    change(inputs);
    return [&, inputs] { NetworkObjective(network, inputs, matrix_of({{0}, {0}})); };
  };
  EXPECT_EQ(network(CodedInputs{good.values.slice(0, 0), good.categories, good.offsets, good.unknowns}).rows(), 0);
  for (const double code : {3.0, -2.0, 0.5, std::nan("")}) {
    const auto spoil = [&](CodedInputs& inputs) { inputs.values = matrix_of({{0, 0}, {0, code}}); };
    EXPECT_TRUE(throws<DataError>(changed(spoil), "row 1, column 1"));
  }
  EXPECT_TRUE(throws<ShapeError>(changed([](auto& inputs) { inputs.categories = {3}; }), "1 counts of categories"));
  EXPECT_TRUE(throws<ShapeError>(changed([](auto& inputs) { inputs.categories[0] = -1; }), "has -1 categories"));
  EXPECT_TRUE(throws<ShapeError>(changed([](auto& inputs) { inputs.unknowns.clear(); }), "4 offsets and 0 unknowns"));
  EXPECT_TRUE(throws<DataError>(changed([](auto& inputs) { inputs.offsets[2] = INFINITY; }), "input 2 has inf"));
  EXPECT_TRUE(throws<ShapeError>([&] { Network("dense(1)", 5, dtype(), device())(good); }, "the network takes 5"));
  const Dtype other = dtype() == Dtype::float32 ? Dtype::float64 : Dtype::float32;
  EXPECT_TRUE(throws<DtypeError>([&] { network.to(device(), other)(good); }, "but the network is"));
  EXPECT_TRUE(
      throws<DtypeError>(changed([&](auto& inputs) { inputs.values = inputs.values.to(other); }), "the inputs"));
  EXPECT_TRUE(throws<OptionError>([&] { Network("maxpool(2) dense(1)", ImageShape{2, 2, 1}, dtype(), device())(good); },
                                  "for dense networks"));
}

TEST(CodedOnCpu, AgreesWithEveryInstructionSet) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    for (const Dtype dtype : {Dtype::float32, Dtype::float64}) {
      CodedProblem(tiled_network, 333, {0, 75, 5}, dtype, Device()).expect_agreement(2);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(CodedOnCpu, TheNumberOfThreadsChangesNoBit) {
  CodedProblem problem(tiled_network, 3000, {0, 300, 5}, Dtype::float32, Device());
  const Matrix weights = members_like(problem.network, 3);
  set_thread_limit(1);
  const std::vector<double> alone = gradient_of(problem.coded, weights).to_vector<double>();
  set_thread_limit(0);
  EXPECT_EQ(gradient_of(problem.coded, weights).to_vector<double>(), alone);
}

}  // namespace
}  // namespace tandem
