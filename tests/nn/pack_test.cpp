#include "nn/pack/pack.h"

#include <numeric>

#include "core/random.h"
#include "nn/pack/networks.h"
#include "support/testing.h"
#include "tandem/matrix/operations.h"
#include "tandem/nn/objective.h"

namespace tandem {
namespace {

constexpr Index pack_test_categories = 7;

// Five columns: a number, a plain one, codes, and two more numbers. The rows are used in reverse.
struct TestPack {
  TestPack(Index count, const std::vector<PackUnits>& dense, const RowLoss& row_loss = {})
      : layout({{true}, {false}, {false, pack_test_categories}, {true}, {true}}, dense, 5, 3),
        inputs(count, 5, Dtype::float64),
        targets(count, dense.back().units + row_loss.is_weighted, Dtype::float64),
        training{.loss = row_loss} {
    Random random(1);
    inputs.generate([&](Index, Index col) {
      return col == 2 ? static_cast<double>(random.below(pack_test_categories + 1) - 1) : 2 * random.uniform() - 1;
    });
    targets.generate([&](Index, Index) { return random.uniform(); });
  }

  // No weight is zero, unlike in a real start.
  Matrix random_weights() const {
    Matrix weights(std::ssize(members), layout.sizes.parameters, Dtype::float64);
    for (Index i = 0; i < weights.rows(); ++i) {
      const Network network = network_of(Matrix(1, weights.cols(), layout.start_weights(i, 1, {})), layout, members[i]);
      network.initialize(i);
      std::vector<double> own = pack_weights_of(network, layout, members[i]);
      Random random(i);
      for (int at = 0; at < layout.features_of(members[i].has_waves); ++at)
        own[layout.sizes.scales + at] += random.uniform();
      weights.copy_from(Matrix(1, weights.cols(), own), {.at = i});
    }
    return weights;
  }

  std::pair<std::unique_ptr<Pack>, PackState> start(const Device& device, Dtype dtype) const {
    std::vector<std::int32_t> order(inputs.rows());
    std::iota(order.rbegin(), order.rend(), 0);
    const Matrix weights = random_weights().to(dtype).to(device);
    const PackState state{weights, weights.create(), weights.create(), weights.create({}, 1)};
    for (const Matrix& matrix : {state.means, state.squares, state.losses}) fill(matrix, 0);
    const PackRows rows{inputs.to(dtype).to(device), targets.to(dtype).to(device),
                        Matrix(1, inputs.rows(), order).to(device)};
    return {make_pack({layout, rows, members, training}), state};
  }

  // By an ordinary network on one-hot inputs.
  Matrix outputs(const Matrix& weights, Index member) const {
    const std::vector<double> zeros(4 + pack_test_categories);
    return network_of(weights, layout,
                      members[member])(expand({inputs, {0, 0, pack_test_categories, 0, 0}, zeros, zeros}));
  }

  // The mean over the rows that the member trains on, by plain loops.
  double loss(const Matrix& weights, Index member) const {
    const Matrix found = outputs(weights, member);
    const PackMember& own = members[member];
    double sum = 0;
    for (Index row = 0; row < inputs.rows(); ++row) {
      if (const Index place = inputs.rows() - 1 - row;
          place >= own.held_begin && place < own.held_begin + own.held_rows)
        continue;
      double total = 0;
      for (Index i = 0; i < found.cols(); ++i) total += std::exp(found.at(row, i));
      for (Index i = 0; i < found.cols(); ++i) {
        const double z = found.at(row, i), y = targets.at(row, i), error = std::abs(z - y), delta = training.loss.delta;
        const Loss kind = training.loss.kind;
        const double value = kind == Loss::cross_entropy            ? y * (std::log(total) - z)
                             : kind == Loss::binary_cross_entropy   ? std::log1p(std::exp(z)) - y * z
                             : kind == Loss::huber && error > delta ? delta * (2 * error - delta)
                                                                    : error * error;
        sum += value * (training.loss.is_weighted ? targets.at(row, found.cols()) : 1);
      }
    }
    return sum / static_cast<double>(inputs.rows() - own.held_rows);
  }

  PackLayout layout;
  Matrix inputs, targets;
  PackTraining training;
  std::vector<PackMember> members = {
      {.rate = 0.01, .decay = 2, .has_waves = true, .held_begin = 9, .held_rows = 20, .seed = 1},
      {.rate = 0.02, .held_begin = 0, .held_rows = 20, .seed = 2, .activation = Activation::tanh}};
};

constexpr std::array<Index, 2> both_members = {0, 1};

ON_EVERY_DEVICE(PackTest);

// A batch is a whole epoch here, so this also shows that an epoch has each training row once, and no held-out row.
TEST_P(PackTest, AStepFollowsTheGradientOfFiniteDifferences) {
  using enum Activation;
  const std::vector<std::pair<std::vector<PackUnits>, RowLoss>> cases = {
      {{{37, gelu}, {20, silu}, {3, linear}}, {Loss::cross_entropy, true}},
      {{{5, sigmoid}, {2, silu}}, {Loss::huber, false, 0.3}},
      {{{70, silu}, {18, linear}}, {Loss::binary_cross_entropy}},
      {{{1, linear}}, {}}};
  for (const auto& [dense, row_loss] : cases) {
    TestPack test(20 + 83, dense, row_loss);
    test.training.batch_rows = 83;
    const auto [pack, state] = test.start(device(), dtype());
    pack->train(state, both_members, 0, std::array{1.0});
    const PackSizes& sizes = test.layout.sizes;
    const std::vector<int> ends = {0,
                                   test.layout.layers.back().weights,
                                   sizes.biases,
                                   sizes.scales,
                                   sizes.first_wave,
                                   sizes.tables,
                                   sizes.parameters};
    for (const Index member : both_members) {
      const Matrix weights = test.random_weights().row(member);
      const std::vector<double> means = state.means.row(member).to_vector<double>();
      EXPECT_NEAR(state.losses.at(member, 0), test.loss(weights, member), 100 * epsilon() * test.loss(weights, member));
      for (std::size_t part = 0; part + 1 < ends.size(); ++part) {
        const Matrix direction = weights.create();
        direction.generate([&, random = Random(part)](Index, Index at) mutable {
          return at >= ends[part] && at < ends[part + 1] ? 1e-6 * random.normal() : 0;
        });
        const double slope = (test.loss(weights + direction, member) - test.loss(weights - direction, member)) / 2e-6;
        const double found = std::inner_product(means.begin(), means.end(), direction.values<double>().begin(), 0.0) /
                             (1e-6 * (1 - test.training.beta1));
        EXPECT_NEAR(found, slope, (1e-7 + 200 * epsilon()) * (1 + std::abs(slope)))
            << "part " << part << " of member " << member;
      }
    }
  }
}

TEST_P(PackTest, TheDecayIsApartFromTheGradientAndSparesTheBiases) {
  const TestPack test(60, {{9, Activation::silu}, {1, Activation::linear}});
  const auto [pack, state] = test.start(device(), dtype());
  pack->train(state, both_members, 0, std::array{0.5});
  const PackSizes& sizes = test.layout.sizes;
  // Adam's first step is the rate against the gradient's sign.
  const auto step_at = [&, &state = state](Index at, double shrink) {
    return std::abs(state.weights.at(0, at) - shrink * test.random_weights().at(0, at));
  };
  EXPECT_NEAR(step_at(0, 1 - 0.005 * 2), 0.005, 1e-6);
  EXPECT_NEAR(step_at(sizes.biases, 1), 0.005, 1e-6);
  EXPECT_NEAR(step_at(sizes.scales, 1), 0.005 * test.training.scale_rate, 1e-6);
}

TEST_P(PackTest, DropsTheShareOfUnitsThatEachMemberAsks) {
  TestPack test(30, {{2000, Activation::sigmoid}, {1, Activation::linear}});
  test.training.batch_rows = 1;
  test.members[0].dropout = 0.3;
  const auto [pack, state] = test.start(device(), dtype());
  pack->train(state, both_members, 0, std::array{1.0});
  const auto dropped = [&, &state = state](Index member) {
    const std::vector<double> means = state.means.row(member).to_vector<double>();
    Index count = 0;
    for (Index unit = 0; unit < 2000; ++unit)
      count += means[test.layout.layers[1].weights + unit * PACK_PITCH(1)] == 0 ? 1 : 0;
    return count;
  };
  EXPECT_NEAR(dropped(0), 600, 4 * std::sqrt(2000 * 0.3 * 0.7));
  EXPECT_EQ(dropped(1), 0);
}

TEST_P(PackTest, TrainsAsTheCpuDoesAndPredictsAsItsNetworks) {
  TestPack test(300, {{40, Activation::gelu}, {33, Activation::gelu}, {2, Activation::linear}});
  test.training = {.l2 = 0.01, .batch_rows = 96};
  test.members[0].dropout = 0.2;
  test.members[1].held_rows = 150;
  const auto [pack, state] = test.start(device(), dtype());
  const auto [on_cpu, expected] = test.start({}, Dtype::float64);
  const std::vector<double> factors(5, 0.3);
  pack->train(state, both_members, 0, factors);
  on_cpu->train(expected, both_members, 0, factors);
  const Matrix outputs = pack->held_out_outputs(state.weights, both_members, 150);
  for (const Index member : both_members) {
    const PackMember& own = test.members[member];
    const Matrix by_network = test.outputs(state.weights.row(member), member);
    EXPECT_TRUE(
        is_close(by_network, test.outputs(expected.weights.row(member), member).to_vector<double>(), 2000 * epsilon()));
    for (Index i = 0; i < own.held_rows; ++i) {
      ASSERT_TRUE(is_close(outputs.row(member * 150 + i), by_network.row(299 - own.held_begin - i).to_vector<double>(),
                           100 * epsilon()));
    }
  }
}

TEST_P(PackTest, AMemberDependsNeitherOnTheOthersNorOnPauses) {
  TestPack test(200, {{20, Activation::relu}, {2, Activation::linear}});
  test.members[0].dropout = test.members[1].dropout = 0.1;
  const std::vector<double> factors = {0.2, 1, 0.9, 0.8, 0.7, 0.6, 0.5};
  const auto [together, expected] = test.start(device(), dtype());
  together->train(expected, both_members, 0, factors);
  const auto [apart, state] = test.start(device(), dtype());
  for (const Index member : {1, 0}) {
    apart->train(state, {&member, 1}, 0, std::span(factors).first(3));
    apart->held_out_outputs(state.weights, both_members, 20);
    apart->train(state, {&member, 1}, 3, std::span(factors).subspan(3));
  }
  EXPECT_EQ(state.weights.to_vector<double>(), expected.weights.to_vector<double>());
}

}  // namespace
}  // namespace tandem
