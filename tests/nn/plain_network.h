#pragma once

// A network on a table in plain loops, in float64, and checks of the library against it and its finite differences.

#include <cmath>
#include <numbers>
#include <numeric>

#include "core/random.h"
#include "support/testing.h"
#include "tandem/matrix/operations.h"
#include "tandem/nn/objective.h"

namespace tandem {

inline Matrix uniform_noise(Index rows, Index cols, const Matrix& like, std::uint64_t seed) {
  Random random(seed);
  Matrix result = like.create(rows, cols);
  result.generate([&](Index, Index) { return 2 * random.uniform() - 1; });
  return result;
}

// Gives the network fresh parameters, and draws rows for it.
struct PlainProblem {
  using Values = std::vector<double>;

  // Differences with this step are good to about 1e-8.
  static constexpr double step = 1e-6;

  PlainProblem(const Network& network, Index rows, const LossOptions& options)
      : layers(network.layers()),
        options(options),
        epsilon(network.dtype() == Dtype::float32 ? 0x1p-23 : 0x1p-52),
        inputs(uniform_noise(rows, network.inputs(), network.parameters(), 3)),
        targets(uniform_noise(rows, network.outputs(), network.parameters(), 4)) {
    const Matrix& weights = network.parameters();
    network.initialize(1);
    add(weights, uniform_noise(1, weights.cols(), weights, 2), weights, 1, 0.05);
    if (options.loss == Loss::cross_entropy) softmax(targets, targets);
    if (options.loss == Loss::binary_cross_entropy) sigmoid(targets, targets);
    if (options.loss == Loss::poisson) clip(targets, 0, 1e3);
    theta = weights.to_vector<double>();
    x = inputs.to_vector<double>();
    y = targets.to_vector<double>();
  }

  static double activate(Activation activation, double z) {
    switch (activation) {
      case Activation::sigmoid: return 1 / (1 + std::exp(-z));
      case Activation::tanh: return std::tanh(z);
      case Activation::relu: return std::max(z, 0.0);
      case Activation::silu: return z / (1 + std::exp(-z));
      case Activation::gelu:
        return z / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (z + 0.044715 * z * z * z)));
      case Activation::linear: break;
    }
    return z;
  }

  // These read their parameters from `next` on, and move it past them.

  static Values apply(const DenseLayer& layer, const Values& in, const double*& next) {
    Values out(layer.units);
    for (double& z : out) {
      z = std::inner_product(in.data(), in.data() + in.size(), next, 0.0);
      next += in.size();
    }
    for (double& z : out) z = activate(layer.activation, z + *next++);
    return out;
  }

  static Values apply(const EmbedLayer& layer, const Values& in, const double*& next) {
    Values out;
    const double* input = in.data();
    for (const EmbedRun& run : layer.runs) {
      if (run.kind == EmbedRun::Kind::category) out.resize(out.size() + layer.size);
      for (Index i = 0; i < run.inputs; ++i, ++input) {
        if (run.kind == EmbedRun::Kind::category) {
          for (Index d = 0; d < layer.size; ++d) out[out.size() - layer.size + d] += *input * *next++;
          continue;
        }
        out.push_back(*input);
        if (run.kind == EmbedRun::Kind::plain) continue;
        const double* w = next;
        const double* b = w + layer.waves;
        next = b + layer.waves;
        for (Index m = 0; m < layer.mixes; ++m) {
          double& sum = out.emplace_back();
          for (Index j = 0; j < layer.waves; ++j)
            sum += *next++ * std::cos(2 * std::numbers::pi * (w[j] * *input + b[j]));
        }
      }
    }
    return out;
  }

  static Values apply(const GaussianLayer& layer, const Values& in, const double*& next) {
    const double* const scales = next;
    next += in.size();
    Values out(layer.units, 1);
    for (double& value : out) {
      for (std::size_t j = 0; j < in.size(); ++j) value *= std::exp(-std::pow(scales[j] * (in[j] - *next++), 2) / 2);
    }
    return out;
  }

  Values row_of(Index row) const { return {x.begin() + row * inputs.cols(), x.begin() + (row + 1) * inputs.cols()}; }

  Values outputs(const Values& weights, Values in) const {
    const double* next = weights.data();
    for (const Layer& layer : layers) {
      in = layer.visit([](const ImageLayer&) { return Values(); },
                       [&](const auto& own) { return apply(own, in, next); });
    }
    return in;
  }

  // Each row's share of the mean.
  Values shares() const {
    Values all = options.row_weights.empty() ? Values(inputs.rows(), 1) : options.row_weights;
    const double total = std::accumulate(all.begin(), all.end(), 0.0);
    for (double& share : all) share /= total;
    return all;
  }

  double loss_term(double z, double target, double exponentials) const {
    const double error = std::abs(z - target), within = std::min(error, options.huber_delta);
    const double p = activate(Activation::sigmoid, z);
    switch (options.loss) {
      case Loss::huber: return within * (2 * error - within);
      case Loss::cross_entropy: return target * (std::log(exponentials) - z);
      case Loss::binary_cross_entropy: return -target * std::log(p) - (1 - target) * std::log(1 - p);
      case Loss::poisson: return std::exp(z) - target + std::log(std::pow(target / std::exp(z), target));
      case Loss::squared: break;
    }
    return error * error;
  }

  double loss(const Values& weights) const {
    long double sum = 0;
    const double* target = y.data();
    for (Index row = 0; const double share : shares()) {
      const Values z = outputs(weights, row_of(row++));
      double exponentials = 0;
      for (const double value : z) exponentials += std::exp(value);
      for (const double value : z) sum += share * loss_term(value, *target++, exponentials);
    }
    for (const double weight : weights) sum += options.l2 / 2 * weight * weight;
    return static_cast<double>(sum);
  }

  double central_difference(Index parameter) const {
    Values weights = theta;
    weights[parameter] += step;
    const double above = loss(weights);
    weights[parameter] -= 2 * step;
    return (above - loss(weights)) / (2 * step);
  }

  // J v for all the rows.
  Values output_changes(const Values& direction) const {
    Values above = theta, below = theta, changes;
    for (std::size_t i = 0; i < theta.size(); ++i) {
      above[i] += step * direction[i];
      below[i] -= step * direction[i];
    }
    for (Index row = 0; row < inputs.rows(); ++row) {
      std::ranges::transform(outputs(above, row_of(row)), outputs(below, row_of(row)), std::back_inserter(changes),
                             [](double high, double low) { return (high - low) / (2 * step); });
    }
    return changes;
  }

  // (J u)' B (J v), for the squared loss, the Poisson loss or binary cross-entropy.
  double curvature(const Values& u, const Values& v) const {
    const Values along_u = output_changes(u), along_v = output_changes(v);
    double sum = 0;
    for (Index row = 0, at = 0; const double share : shares()) {
      for (const double z : outputs(theta, row_of(row++))) {
        const double p = activate(Activation::sigmoid, z);
        const double b = options.loss == Loss::squared ? 2 : options.loss == Loss::poisson ? std::exp(z) : p * (1 - p);
        sum += share * along_u[at] * b * along_v[at];
        ++at;
      }
    }
    return sum;
  }

  std::vector<Layer> layers;
  LossOptions options;
  double epsilon;
  Matrix inputs, targets;
  Values theta, x, y;
};

// The outputs, the loss and the gradient.
inline void expect_plain_gradient(const Network& network, Index rows, const LossOptions& options) {
  SCOPED_TRACE(testing::Message() << to_string(network) << ", " << rows << " rows, " << to_string(options.loss));
  const PlainProblem plain(network, rows, options);
  const double tolerance = 64 * plain.epsilon;
  const Matrix& weights = network.parameters();

  const Matrix outputs = network(plain.inputs).to(Device());
  for (Index row = rows - 1; row >= 0; row -= 1 + rows / 50) {
    ASSERT_TRUE(is_close(outputs.row(row), plain.outputs(plain.theta, plain.row_of(row)), tolerance)) << "row " << row;
  }

  NetworkObjective objective(network, plain.inputs, plain.targets, options);
  const double loss = plain.loss(plain.theta);
  EXPECT_NEAR(value_of(objective, weights), loss, tolerance * loss);
  EXPECT_NEAR(column_sums(objective.evaluate(weights).loss).at(0, 0), loss, tolerance * loss);

  const std::vector<double> gradient = gradient_of(objective, weights).to_vector<double>();
  const std::vector<DenseLayer> dense = dense_layers(network.layers());
  std::vector<Index> checked(dense.front().first_parameter);
  std::iota(checked.begin(), checked.end(), 0);
  for (const DenseLayer& layer : dense) {
    checked.insert(checked.end(), {layer.first_parameter, (2 * layer.first_parameter + layer.first_bias()) / 3,
                                   layer.first_bias() - 1, layer.first_bias(), layer.end_parameter() - 1});
  }
  for (const Index i : checked)
    EXPECT_NEAR(gradient[i], plain.central_difference(i), 2e-8 + tolerance) << "parameter " << i;
  // Two networks in one launch are each as it is alone.
  const Matrix pair = weights.create(2, weights.cols());
  add(weights, weights, pair.row(0), 0.5, 0);
  pair.copy_from(weights, {.at = 1});
  EXPECT_TRUE(is_close(gradient_of(objective, pair.reshape(1, pair.size())).reshape(2, weights.cols()).row(1), gradient,
                       tolerance));
  // Every other entry is held to the CPU's in float64, which passes the same test.
  const Network exact = network.to(Device(), Dtype::float64);
  NetworkObjective on_cpu(exact, plain.inputs.to(Dtype::float64), plain.targets.to(Dtype::float64), options);
  EXPECT_TRUE(is_close(gradient_of(on_cpu, exact.parameters()), gradient, tolerance));
}

// Gauss-Newton products, seen along a few directions.
inline void expect_plain_products(const Network& network, Index rows, const LossOptions& options, CurvatureForm form) {
  SCOPED_TRACE(testing::Message() << to_string(network) << ", " << to_string(form));
  const PlainProblem plain(network, rows, options);
  const Matrix& weights = network.parameters();
  NetworkObjective objective(network, plain.inputs, plain.targets, options);
  objective.set_curvature(weights, {}, form);
  const Matrix v = uniform_noise(1, weights.cols(), weights, 5);
  const std::vector<double> product = column_sums(objective.gauss_newton(v)).to_vector<double>();
  const double length = std::sqrt(std::inner_product(product.begin(), product.end(), product.begin(), 0.0));
  for (const std::uint64_t seed : {6, 7}) {
    const std::vector<double> u = uniform_noise(1, weights.cols(), weights, seed).to_vector<double>();
    EXPECT_NEAR(std::inner_product(u.begin(), u.end(), product.begin(), 0.0), plain.curvature(u, v.to_vector<double>()),
                (2e-8 + 64 * plain.epsilon) * length);
  }
}

// Both forms of product, and all else that takes the stages: J v, the factor, and the derivatives by the inputs.
inline void expect_plain_curvature(const Network& network, Index rows, const LossOptions& options) {
  expect_plain_products(network, rows, options, CurvatureForm::matrix_free);
  expect_plain_products(network, rows, options, CurvatureForm::stored);
  SCOPED_TRACE(to_string(network));
  const PlainProblem plain(network, rows, options);
  const double tolerance = 2e-8 + 64 * plain.epsilon;
  const Matrix& weights = network.parameters();
  NetworkObjective objective(network, plain.inputs, plain.targets, options);
  objective.set_curvature(weights, {}, CurvatureForm::automatic);
  const Matrix v = uniform_noise(1, weights.cols(), weights, 5);
  EXPECT_TRUE(
      is_close_to_largest(objective.jacobian_product(v), plain.output_changes(v.to_vector<double>()), tolerance));

  if (network.is_dense()) {
    LeastSquaresObjective& squares = objective;
    const Matrix factor = weights.create(squares.factor_rows(), weights.cols());
    squares.factor(weights, 0, factor);
    EXPECT_TRUE(is_close_to_largest(v * transpose(factor) * factor,
                                    column_sums(objective.gauss_newton(v)).to_vector<double>(), tolerance));
  }

  const std::vector<Matrix> slopes = network.derivatives(plain.inputs);
  for (Index output = 0; output < network.outputs(); ++output) {
    std::vector<double> expected;
    for (Index at = 0; at < plain.inputs.size(); ++at) {
      std::vector<double> above = plain.row_of(at / network.inputs()), below = above;
      above[at % network.inputs()] += PlainProblem::step;
      below[at % network.inputs()] -= PlainProblem::step;
      expected.push_back((plain.outputs(plain.theta, above)[output] - plain.outputs(plain.theta, below)[output]) /
                         (2 * PlainProblem::step));
    }
    EXPECT_TRUE(is_close_to_largest(slopes[output], expected, tolerance)) << "output " << output;
  }
}

}  // namespace tandem
