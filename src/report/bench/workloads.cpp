#include "report/bench/workloads.h"

#include <algorithm>
#include <numeric>

#include "core/fail.h"
#include "core/random.h"
#include "device/device.h"
#include "io/bytes/text.h"
#include "tandem/core/internal/warning.h"
#include "tandem/matrix/operations.h"
#include "tandem/model/internal/compute.h"
#include "tandem/neighbors/index.h"
#include "tandem/nn/objective.h"
#include "tandem/optim/minimize.h"

namespace tandem {
namespace {

// Uniform random values in [-1, 1).
Matrix uniform(Index rows, Index cols, Dtype dtype, const Device& device, std::uint64_t seed) {
  const Matrix values(rows, cols, dtype);
  values.generate([random = Random(seed)](Index, Index) mutable { return 2 * random.uniform() - 1; });
  return values.to(device);
}

// The operations for one row, in a pass that takes `lowest` products with the first layer's weights and `upper` with
// those of each later layer.
double network_operations(const Network& network, double lowest, double upper) {
  std::vector<Index> layers;
  for (const Layer& layer : network.layers()) {
    if (layer.multiply_adds() > 0) layers.push_back(layer.multiply_adds());
  }
  const Index above = std::accumulate(layers.begin() + 1, layers.end(), Index{0});
  return 2 * (lowest * static_cast<double>(layers[0]) + upper * static_cast<double>(above));
}

// RPROP's signs magnify rounding, so the result is not the weights. It is the first two losses, and then either the
// last loss or whether the loss fell.
Workload rprop_workload(Index rows, Index iterations, std::uint64_t seed, Dtype dtype, bool compares_last_loss) {
  const Network start("dense(6) tanh dense(2) tanh", 10, dtype);
  start.initialize(seed, Initializer::nguyen_widrow);
  const auto prepare = [=](const Device& device) -> Workload::Job {
    const Matrix first = start.parameters().to(device);
    const Network network = start.to(device, dtype);
    const auto objective = std::make_shared<NetworkObjective>(network, uniform(rows, 10, dtype, device, 1),
                                                              uniform(rows, 2, dtype, device, 2));
    const auto summary = std::make_shared<Summary>();
    return {[=] {
              network.parameters().copy_from(first);
              *summary = minimize(*objective, network.parameters(), {.variant = RpropVariant::plus},
                                  {.max_iterations = iterations, .reports_verdict = false});
            },
            [=] {
              const double second = summary->history.at(1).loss, last = summary->final_loss;
              return std::vector{summary->initial_loss, second,
                                 compares_last_loss ? last : static_cast<double>(last < second)};
            }};
  };
  return {prepare, rows, iterations * rows * network_operations(start, 2, 3), 1e-3};
}

Workload search_workload(Index rows, Index cols, Index queries, NeighborAlgorithm algorithm, Dtype dtype) {
  const auto prepare = [=](const Device& device) -> Workload::Job {
    const Matrix points = uniform(rows, cols, dtype, device, 1);
    const Matrix asked = uniform(queries, cols, dtype, device, 2);
    const auto found = std::make_shared<Neighbors>();
    return {[=] { *found = NeighborIndex(points, {.algorithm = algorithm}).search(asked, 10); },
            [=] {
              std::vector<double> values = found->indices.to_vector<double>();
              std::ranges::copy(found->distances.to_vector<double>(), std::back_inserter(values));
              return values;
            }};
  };
  const bool is_brute = algorithm == NeighborAlgorithm::brute;
  return {prepare, 0, is_brute ? 3 * static_cast<double>(rows * cols * queries) : 0};
}

Workload product_workload(const Network& start, Index rows, double tolerance) {
  const auto prepare = [=](const Device& device) -> Workload::Job {
    const Dtype dtype = start.dtype();
    const Network network = start.to(device, dtype);
    const auto objective = std::make_shared<NetworkObjective>(network, uniform(rows, start.inputs(), dtype, device, 1),
                                                              uniform(rows, start.outputs(), dtype, device, 2));
    objective->set_curvature(network.parameters(), {}, CurvatureForm::matrix_free);
    const auto parts = std::make_shared<Matrix>();
    return {[=] { *parts = objective->gauss_newton(network.parameters()); },
            [=] { return column_sums(*parts).to_vector<double>(); }};
  };
  // A dense network's fused kernel repeats the forward pass, which is not counted.
  return {prepare, rows, static_cast<double>(rows) * network_operations(start, 2, 4), tolerance};
}

}  // namespace

Workload workload_named(std::string_view name, Dtype dtype, bool tf32) {
  // Rounding may move a few units across a kink, or change a few pooling winners.
  const double tolerance = tf32 ? 1e-2 : 1e-3;
  if (name == "encog") return rprop_workload(100'000, 100, 0, dtype, /*compares_last_loss=*/true);
  if (name == "search") return search_workload(100'000, 3, 100'000, NeighborAlgorithm::kd_tree, dtype);
  // With more columns brute force would skip rows, and its count of operations would be wrong.
  if (name == "brute") return search_workload(100'000, 7, 20'000, NeighborAlgorithm::brute, dtype);
  if (name == "product")
    return product_workload({"dense(32) tanh dense(32) tanh dense(1)", 16, dtype}, 100'000, tolerance / 10);
  if (name == "convolution") return product_workload({"CNN_4layers", ImageShape{28, 28, 1}, dtype}, 1000, tolerance);
  fail<OptionError>("unknown workload {}; choose from encog, search, product, brute, convolution and concurrent",
                    in_quotes(name));
}

// After a thousand steps on noise, rounding has led each device to a minimum of its own.
Workload concurrent_job(Index number, Dtype dtype) {
  return rprop_workload(1000, 1000, number, dtype, /*compares_last_loss=*/false);
}

bool Workload::agree(const std::vector<double>& expected, const std::vector<double>& actual) const {
  const double room =
      tolerance * std::abs(std::ranges::max(expected, {}, [](double value) { return std::abs(value); }));
  return std::ranges::equal(expected, actual, [&](double x, double y) { return std::abs(x - y) <= room; });
}

std::vector<Device> devices_beside_cpu(ComputeOptions options) {
  const Dtype dtype = options.dtype.value_or(Dtype::float32);
  std::vector<Device> others;
  if (options.device != "auto") {
    others = open_device(options, dtype, 0).members();
    std::erase(others, Device());
  } else {
    const bool needs_cuda = options.tf32 || options.tuning.iterations_per_launch;
    for (const Device& device : devices()) {
      if (device.is_cpu() || (dtype == Dtype::float64 && !device.info().float64)) continue;
      if (needs_cuda && device.info().kind != DeviceKind::cuda) continue;
      if (const std::string failure = trial_failure(device); !failure.empty()) {
        warn({Warning::Kind::machine, fmt::format("{} is left out: {}", to_string(device), failure)});
        continue;
      }
      options.device = to_string(device);
      others.push_back(open_device(options, dtype, 0));
    }
  }
  if (others.empty() && (options.tf32 || options.memory_limit || options.tuning != Tuning())) {
    fail<OptionError>(
        "TF32, a memory limit and the sizes of launches are for a device beside the CPU, but there is none that takes "
        "them");
  }
  return others;
}

}  // namespace tandem
