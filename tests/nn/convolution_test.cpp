#include <hwy/targets.h>

#include <cmath>
#include <numbers>
#include <numeric>
#include <set>

#include "core/random.h"
#include "nn/layers.h"
#include "support/testing.h"
#include "tandem/core/threads.h"
#include "tandem/matrix/operations.h"
#include "tandem/nn/objective.h"
#include "tandem/optim/minimize.h"

namespace tandem {
namespace {

using Values = std::vector<double>;

// A value, and its derivative along one direction.
struct Dual {
  double value = 0, change = 0;
};

Dual activated(Activation activation, Dual z) {
  if (activation == Activation::relu) return z.value > 0 ? z : Dual{};
  if (activation == Activation::linear) return z;
  if (activation == Activation::silu || activation == Activation::gelu) {
    const double scale = std::sqrt(2 / std::numbers::pi), x = z.value;
    const Dual inner = activation == Activation::silu
                           ? Dual{x / 2, 0.5}
                           : Dual{scale * (x + 0.044715 * x * x * x), scale * (1 + 3 * 0.044715 * x * x)};
    const Dual gate = activated(Activation::tanh, inner);
    return {x / 2 * (1 + gate.value), z.change / 2 * (1 + gate.value + x * gate.change)};
  }
  const double y = activation == Activation::tanh ? std::tanh(z.value) : 1 / (1 + std::exp(-z.value));
  return {y, z.change * (activation == Activation::tanh ? 1 - y * y : y * (1 - y))};
}

Dual plain_output(const ImageLayer& layer, const std::vector<Dual>& in, const std::vector<Dual>& weights, Index at) {
  const Index filter = at % layer.output.channels;
  const Index cell = at / layer.output.channels;
  const bool convolves = layer.kind == ImageLayer::Kind::conv;
  Dual sum =
      convolves ? weights[layer.first_bias() + filter] : Dual{layer.kind == ImageLayer::Kind::maxpool ? -HUGE_VAL : 0};
  for (Index kx = 0; kx < layer.kernel.x; ++kx) {
    for (Index ky = 0; ky < layer.kernel.y; ++ky) {
      const Index y = cell / layer.output.width * layer.stride.y + ky - layer.pad.y;
      const Index x = cell % layer.output.width * layer.stride.x + kx - layer.pad.x;
      if (y < 0 || y >= layer.input.height || x < 0 || x >= layer.input.width) continue;
      const Dual* pixel = &in[(y * layer.input.width + x) * layer.input.channels];
      for (Index c = 0; c < layer.input.channels && convolves; ++c) {
        const Dual w = weights[layer.first_parameter + filter * layer.fan_in() +
                               (ky * layer.kernel.x + kx) * layer.input.channels + c];
        sum = {sum.value + w.value * pixel[c].value,
               sum.change + w.change * pixel[c].value + w.value * pixel[c].change};
      }
      if (layer.kind == ImageLayer::Kind::maxpool && pixel[filter].value > sum.value) sum = pixel[filter];
      if (layer.kind == ImageLayer::Kind::avgpool) {
        const auto count = static_cast<double>(layer.kernel.y * layer.kernel.x);
        sum = {sum.value + pixel[filter].value / count, sum.change + pixel[filter].change / count};
      }
    }
  }
  return activated(layer.activation, sum);
}

// The outputs, then J v, in plain loops.
std::pair<Values, Values> plain_outputs(const Network& network, const Matrix& inputs, const Matrix& direction) {
  std::vector<ImageLayer> layers;
  for (const Layer& layer : network.layers()) {
    const auto* dense = layer.get_if<DenseLayer>();
    layers.push_back(dense != nullptr ? as_convolution(*dense) : *layer.get_if<ImageLayer>());
  }
  std::vector<Dual> weights;
  std::ranges::transform(network.parameters().to_vector<double>(), direction.to_vector<double>(),
                         std::back_inserter(weights), [](double value, double change) { return Dual{value, change}; });
  std::pair<Values, Values> results;
  for (Index row = 0; row < inputs.rows(); ++row) {
    std::vector<Dual> in;
    for (const double value : inputs.row(row).to_vector<double>()) in.push_back({value});
    for (const ImageLayer& layer : layers) {
      std::vector<Dual> out(layer.output.size());
      for (Index at = 0; at < layer.output.size(); ++at) out[at] = plain_output(layer, in, weights, at);
      in = out;
    }
    for (const Dual output : in) {
      results.first.push_back(output.value);
      results.second.push_back(output.change);
    }
  }
  return results;
}

// Coarse values, which no precision rounds.
Matrix coarse_noise(Index rows, Index cols, const Matrix& like, std::uint64_t seed) {
  Random random(seed);
  Matrix result = like.create(rows, cols);
  result.generate([&](Index, Index) { return static_cast<double>(random.below(1 << 20)) / (1 << 19) - 1; });
  return result;
}

double inner(const Values& a, const Values& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

// Plain loops give J v for any v. The gradient and the product are J' times something, so they can be checked along v.
void expect_agreement(const Network& network, Index rows, Loss loss, double tolerance) {
  SCOPED_TRACE(testing::Message() << to_string(network) << " on " << rows << " of "
                                  << to_string(network.input_shape()));
  const Matrix& weights = network.parameters();
  add(weights, coarse_noise(1, weights.cols(), weights, 1), weights, 1, 0.05);
  const Matrix inputs = coarse_noise(rows, network.inputs(), weights, 2);
  const Matrix targets = coarse_noise(rows, network.outputs(), weights, 3);
  if (loss == Loss::cross_entropy) targets.generate([&](Index row, Index col) { return row % targets.cols() == col; });
  const Matrix direction = coarse_noise(1, weights.cols(), weights, 4);
  const auto [outputs, change] = plain_outputs(network, inputs, direction);
  ASSERT_TRUE(is_close_to_largest(network(inputs), outputs, tolerance));

  NetworkObjective objective(network, inputs, targets, {loss});
  const Network exact = network.to(Device(), Dtype::float64);
  const auto widened = [](const Matrix& matrix) { return matrix.to(Device()).to(Dtype::float64); };
  NetworkObjective on_cpu(exact, widened(inputs), widened(targets), {loss});
  const Values gradient = gradient_of(on_cpu, exact.parameters()).to_vector<double>();
  on_cpu.set_curvature(exact.parameters(), {}, CurvatureForm::matrix_free);
  const Values product = column_sums(on_cpu.gauss_newton(widened(direction))).to_vector<double>();

  Matrix means = Matrix(rows, network.outputs(), outputs);
  if (loss == Loss::cross_entropy) softmax(means, means);
  const double factor = (loss == Loss::squared ? 2 : 1) / static_cast<double>(rows);
  const double slope = factor * inner((means - widened(targets)).to_vector<double>(), change);
  EXPECT_NEAR(inner(gradient, direction.to_vector<double>()), slope, 1e-11 * (1 + std::abs(slope)));
  const Matrix other = coarse_noise(1, weights.cols(), exact.parameters(), 5);
  const Values other_change = plain_outputs(network, inputs, other).second;
  double curvature = loss == Loss::squared ? inner(change, other_change) : 0;
  for (Index row = 0; row < rows && loss == Loss::cross_entropy; ++row) {
    const Values p = means.row(row).to_vector<double>();
    const auto own = [&](const Values& all) { return Values(&all[row * p.size()], &all[row * p.size()] + p.size()); };
    for (std::size_t i = 0; i < p.size(); ++i) {
      curvature += p[i] * own(change)[i] * (own(other_change)[i] - inner(p, own(other_change)));
    }
  }
  EXPECT_NEAR(inner(product, other.to_vector<double>()), factor * curvature, 1e-11 * (1 + std::abs(curvature)));

  // Every entry is held to the CPU's in float64, which has just passed.
  EXPECT_NEAR(value_of(objective, weights), value_of(on_cpu, exact.parameters()),
              tolerance * value_of(objective, weights));
  EXPECT_TRUE(is_close_to_largest(gradient_of(objective, weights), gradient, tolerance));
  for (const CurvatureForm form : {CurvatureForm::matrix_free, CurvatureForm::stored}) {
    objective.set_curvature(weights, {}, form);
    EXPECT_TRUE(is_close_to_largest(objective.jacobian_product(direction), change, tolerance));
    EXPECT_TRUE(is_close_to_largest(column_sums(objective.gauss_newton(direction)), product, tolerance))
        << to_string(form);
  }
}

struct Shape {
  std::string text;
  ImageShape input;
  Index rows;
  Loss loss = Loss::squared;
};

// PoCL takes seconds for each layer, so it gets the first few, which between them reach every path of the kernels.
std::vector<Shape> shapes_for(const Device& device) {
  std::vector<Shape> shapes = {
      {"conv(16,pad=1) relu maxpool(2) conv(36,kernel=3x2,pad=1x0) maxpool(2) tanh", {8, 10, 2}, 9},
      {"maxpool(1x2) conv(12,kernel=2,stride=2x1) sigmoid avgpool(2) tanh dense(3) sigmoid",
       {11, 9, 4},
       5,
       Loss::cross_entropy},
      {"CNN_4layers", {28, 28, 1}, 21},
      {"conv(32,kernel=5,pad=2) relu conv(32,pad=1) relu maxpool(2) conv(80,kernel=5,pad=1) tanh avgpool(3) dense(7)",
       {12, 14, 3},
       6,
       Loss::cross_entropy},
      {"conv(7,kernel=7,stride=3,pad=6) conv(48,kernel=1) relu conv(130,kernel=2,stride=2) relu maxpool(3) dense(200) "
       "tanh dense(2)",
       {17, 13, 5},
       1},
      {"dense(37) tanh dense(21) relu dense(3)", {1, 1, 13}, 700},
  };
  if (!device.is_cpu() && !device.info().is_gpu) shapes.resize(2);
  return shapes;
}

ON_EVERY_DEVICE(ConvolutionTest);

double tolerance_for(Dtype dtype) { return dtype == Dtype::float32 ? 1e-5 : 1e-12; }

TEST_P(ConvolutionTest, AgreesWithPlainLoops) {
  for (const auto& [text, input, rows, loss] : shapes_for(device())) {
    expect_agreement({text, input, dtype(), device()}, rows, loss, tolerance_for(dtype()));
  }
}

// These activations are not monotonic, so their order with a pooling matters.
TEST_P(ConvolutionTest, GatedUnitsAgreeWithPlainLoops) {
  expect_agreement({"avgpool(1x2) gelu conv(5,pad=1) silu maxpool(2) conv(3,kernel=2) relu maxpool(2) gelu",
                    {7, 13, 2},
                    dtype(),
                    device()},
                   9, Loss::squared, tolerance_for(dtype()));
}

TEST(Convolution, AgreesOnEveryVectorTarget) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const Dtype dtype : {Dtype::float32, Dtype::float64}) {
      const Shape shape = shapes_for(Device())[3];
      expect_agreement({shape.text, shape.input, dtype}, 2, shape.loss, tolerance_for(dtype));
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

// The first of shapes_for(), whose kernels are compiled already.
Network small_network(Dtype dtype, const Device& device) {
  const Shape shape = shapes_for(device)[0];
  return {shape.text, shape.input, dtype, device};
}

// Many rows take other kernels on a GPU, and many parts on the CPU. Copies of a few have the same mean.
TEST_P(ConvolutionTest, ManyRowsAgreeWithFew) {
  const Network network = device().info().is_gpu ? Network("CNN_7layers", ImageShape{16, 16, 3}, dtype(), device())
                                                 : small_network(dtype(), device());
  const Matrix& weights = network.parameters();
  const Matrix inputs = coarse_noise(7, network.inputs(), weights, 1);
  const Matrix targets = coarse_noise(7, network.outputs(), weights, 2);
  const Matrix direction = coarse_noise(1, weights.cols(), weights, 3);
  NetworkObjective objective(network, inputs, targets);
  const Matrix list(1, device().info().is_gpu ? 21007 : 707, Dtype::int64, device());
  list.generate([](Index, Index col) { return static_cast<double>(col % 7); });

  const Values gradient = gradient_of(objective, weights).to_vector<double>();
  EXPECT_TRUE(is_close_to_largest(column_sums(objective.evaluate_rows(weights, list).gradient), gradient,
                                  4 * tolerance_for(dtype())));
  objective.set_curvature(weights, {}, CurvatureForm::matrix_free);
  const Values product = column_sums(objective.gauss_newton(direction)).to_vector<double>();
  objective.set_curvature(weights, list, CurvatureForm::matrix_free);
  EXPECT_TRUE(is_close_to_largest(column_sums(objective.gauss_newton(direction)), product, 4 * tolerance_for(dtype())));
}

TEST_P(ConvolutionTest, Tf32StaysNearFloat32) {
  if (device().info().kind != DeviceKind::cuda || dtype() != Dtype::float32) GTEST_SKIP() << "only CUDA has TF32";
  const Network network("conv(32,kernel=5,pad=2) tanh conv(64,pad=1) tanh avgpool(2) dense(10)", ImageShape{12, 12, 1},
                        dtype(), device().with_tf32());
  expect_agreement(network, 40, Loss::squared, 4e-3);
}

TEST_P(ConvolutionTest, APoolingTieGoesLeftAndThenUp) {
  for (const char* text : {"conv(1,kernel=1) maxpool(2)", "conv(1,kernel=1) avgpool(1) maxpool(2)"}) {
    const Network network(text, ImageShape{2, 2, 2}, dtype(), device());
    network.parameters().copy_from(matrix_of({{1, 0, 0}}));
    // The second channel tells the places apart. The top right, the bottom left and the bottom right tie.
    NetworkObjective objective(network, matrix_of({{0, 10, 1, 20, 1, 30, 1, 40}}), matrix_of({{0.5}}));
    EXPECT_TRUE(is_close(gradient_of(objective, network.parameters()), {1, 30, 1}, 0)) << text;
  }
}

Matrix pixels(Index rows, const Network& network) {
  Random random(1);
  const Matrix bytes(rows, network.inputs(), network.dtype());
  bytes.generate([&](Index, Index) { return static_cast<double>(random.below(256)); });
  return bytes;
}

InputOptions image_scaling(const Network& network) {
  return {Values(network.inputs(), 128), Values(network.inputs(), 256)};
}

TEST_P(ConvolutionTest, BytesTakeLittleRoomAndGiveTheSameResult) {
  const Device budgeted = device().with_memory_limit(1 << 28);
  const Network network = small_network(dtype(), budgeted);
  const Matrix bytes = pixels(500, network);
  const Matrix targets = coarse_noise(500, network.outputs(), network.parameters(), 2);
  const std::size_t before = budgeted.memory_in_use();
  NetworkObjective compact(network, MatrixSource(bytes), targets, {}, image_scaling(network));
  EXPECT_LT(budgeted.memory_in_use() - before, bytes.size() + 8192);

  const Matrix scaled = bytes.clone();
  fill(scaled, 128);
  add(bytes, scaled, scaled, 1.0 / 256, -1.0 / 256);
  NetworkObjective plain(network, MatrixSource(scaled), targets, {}, {});
  EXPECT_EQ(gradient_of(compact, network.parameters()).to_vector<double>(),
            gradient_of(plain, network.parameters()).to_vector<double>());
}

TEST_P(ConvolutionTest, DataLargerThanTheDeviceStream) {
  if (device().is_cpu()) GTEST_SKIP() << "the CPU is where they stream from";
  const auto train = [&](const Device& home, const auto& options) {
    const Network network = small_network(dtype(), home);
    const Matrix inputs = coarse_noise(2000, network.inputs(), Matrix(1, 1, dtype()), 1);
    NetworkObjective objective(network, inputs, coarse_noise(2000, network.outputs(), inputs, 2));
    EXPECT_EQ(objective.can_be_recorded(), home.memory_limit() > inputs.bytes());
    minimize(objective, network.parameters(), options, {.max_iterations = 1});
    return network.parameters().to_vector<double>();
  };
  const Device small = device().with_memory_limit(300'000 * size_of(dtype()));
  const auto expect_the_same = [&](const auto& options) {
    const Values streamed = train(small, options);
    EXPECT_TRUE(is_close_to_largest(Matrix(1, std::ssize(streamed), streamed), train(device(), options),
                                    100 * tolerance_for(dtype())));
  };
  expect_the_same(SgdOptions{.learning_rate = 1e-4, .batch_size = 100});
  expect_the_same(NewtonOptions{.max_cg_steps = 3});
}

TEST_P(ConvolutionTest, AugmentationShiftsAndFlipsListedRowsAlone) {
  // The gradient of one dense unit is its input.
  const Network network("dense(1)", ImageShape{3, 3, 1}, dtype(), device());
  fill(network.parameters(), 0);
  const Matrix image = matrix_of({{1, 2, 3, 4, 5, 6, 7, 8, 9}});
  std::set<Values> seen;
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    NetworkObjective objective(network, MatrixSource(image), matrix_of({{-0.5}}), {},
                               {.augmentation = {1, true, seed}});
    const Matrix list = Matrix(1, 1, std::vector<Index>{0}).to(device());
    seen.insert(column_sums(objective.evaluate_rows(network.parameters(), list).gradient).to_vector<double>());
    ASSERT_TRUE(is_close(gradient_of(objective, network.parameters()), {1, 2, 3, 4, 5, 6, 7, 8, 9, 1}, 0));
  }
  EXPECT_EQ(seen.size(), 18);
  EXPECT_TRUE(seen.contains({3, 2, 1, 6, 5, 4, 9, 8, 7, 1}));
  EXPECT_TRUE(seen.contains({5, 6, 6, 8, 9, 9, 8, 9, 9, 1}));
}

TEST(Convolution, PaddingBeyondTheReachOfItsOffsetsIsRefused) {
  const Network network("conv(1,kernel=1,stride=8000,pad=8000) dense(1)", ImageShape{1, 1, 1});
  Matrix images(64, 1, Dtype::float32);
  fill(images, 1);
  EXPECT_TRUE(throws<ShapeError>([&] { network(images); }, "padding is too wide"));
}

TEST(Convolution, ThreadsChangeNothing) {
  const auto train = [](int threads) {
    const int before = thread_limit();
    set_thread_limit(threads);
    const Network network = small_network(Dtype::float32, Device());
    NetworkObjective objective(network, MatrixSource(pixels(300, network)),
                               coarse_noise(300, network.outputs(), network.parameters(), 2), {},
                               image_scaling(network));
    minimize(objective, network.parameters(), NewtonOptions{.curvature_rows = 100}, {.max_iterations = 2});
    set_thread_limit(before);
    return network.parameters().to_vector<double>();
  };
  EXPECT_EQ(train(1), train(3));
}

}  // namespace
}  // namespace tandem
