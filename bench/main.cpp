// Times one workload on arrays that save_arrays.py wrote, and checks the result.

#include <fmt/core.h>

#include <chrono>
#include <cmath>
#include <iostream>
#include <random>

#include "tandem/core/error.h"
#include "tandem/io/table.h"
#include "tandem/matrix/operations.h"
#include "tandem/neighbors/index.h"
#include "tandem/nn/objective.h"
#include "tandem/optim/minimize.h"

namespace tandem {
namespace {

constexpr std::string_view usage =
    "usage: tandem_bench DEVICE search REFERENCE.npy QUERIES.npy K [ALGORITHM]\n"
    "       tandem_bench DEVICE rprop INPUTS.npy TARGETS.npy WEIGHTS.npy NETWORK\n"
    "       tandem_bench DEVICE cnn NETWORK SIDE CHANNELS ROWS [tf32|float64]\n";

// A copy in ordinary memory, as a caller would hold it.
Matrix load(const std::string& path) { return read_all(read_table(path)).clone(); }

// Prints the first call, which compiles, and the median of at least three more.
void report(std::string_view label, const Device& device, const std::function<void()>& work) {
  const auto timed = [&] {
    device.synchronize();
    const auto start = std::chrono::steady_clock::now();
    work();
    device.synchronize();
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  };
  const double first = timed();
  std::vector<double> times;
  double total = 0;
  while (times.size() < 3 || (total < 1000 && times.size() < 51)) {
    total += times.emplace_back(timed());
  }
  std::ranges::sort(times);
  fmt::print("{:<9} {:<26} {:10.3f} ms  ({:.3f} to {:.3f}, {} runs; first call {:.0f} ms)\n", to_string(device), label,
             times[times.size() / 2], times.front(), times.back(), times.size(), first);
}

void time_search(const Device& device, const Matrix& reference, const Matrix& queries, Index k,
                 NeighborAlgorithm algorithm) {
  const NeighborIndex brute(reference, {.algorithm = NeighborAlgorithm::brute});
  const auto run = [&](std::string_view label, const Matrix& points, const Matrix& asked) {
    Neighbors found;
    report(label, device, [&] {
      found = {};
      found = NeighborIndex(points.to(device), {.algorithm = algorithm}).search(asked, k);
    });
    for (Index query = queries.rows() - 1; query >= 0; query -= 1 + queries.rows() / 50) {
      if (found.indices.row(query).to_vector<Index>() !=
          brute.search(queries.row(query), k).indices.to_vector<Index>()) {
        throw Error(fmt::format("query {} differs from brute force on the CPU", query));
      }
    }
  };
  const Matrix on_device = reference.to(device);
  report("build", device, [&] { const NeighborIndex index(on_device, {.algorithm = algorithm}); });
  if (!device.is_cpu()) run("build + search, on device", on_device, queries.to(device));
  run("build + search, host arrays", reference, queries);
}

void time_rprop(const Device& device, const Matrix& inputs, const Matrix& targets, const Matrix& weights,
                const std::string& text) {
  const Network network(text, inputs.cols(), inputs.dtype(), device);
  const Matrix start = weights.reshape(1, weights.size()).to(device);
  NetworkObjective objective(network, inputs, targets);
  Summary summary;
  report("100 iRPROP- iterations", device, [&] {
    network.parameters().copy_from(start);
    summary = minimize(objective, network.parameters(), {.variant = RpropVariant::improved_minus},
                       {.max_iterations = 100, .reports_verdict = false});
  });
  fmt::print("{:<9} mean squared error {:.5f}\n", "", summary.final_loss / static_cast<double>(targets.cols()));
}

void time_cnn(const Device& device, Dtype dtype, const std::string& text, const ImageShape& shape, Index rows) {
  const Network network(text, shape, dtype, device);
  const Matrix& weights = network.parameters();
  const Matrix images(rows, shape.size(), dtype);
  images.generate(
      [random = std::mt19937()](Index, Index) mutable { return static_cast<double>(random()) * 0x1p-32 - 0.5; });
  const Matrix targets = weights.create(rows, network.outputs());
  targets.generate([](Index row, Index col) { return row % 10 == col ? 1 : 0; });
  NetworkObjective objective(network, images, targets);

  const Matrix sample = random_permutation(rows / 20, 0, device);
  for (const CurvatureForm form : {CurvatureForm::matrix_free, CurvatureForm::stored}) {
    report(fmt::format("{} set-up", to_string(form)), device, [&] { objective.set_curvature(weights, sample, form); });
    report(fmt::format("{} product", to_string(form)), device, [&] { objective.gauss_newton(weights); });
  }
  report("gradient", device, [&] { objective.evaluate(weights); });
  report("SGD epoch", device, [&] {
    minimize(objective, weights, SgdOptions{.learning_rate = 1e-3, .loss_rows = 128},
             {.max_iterations = 1, .reports_verdict = false});
  });
}

int run(const std::vector<std::string>& words) {
  if ((words.size() == 5 || words.size() == 6) && words[1] == "search") {
    time_search(Device(words[0]), load(words[2]), load(words[3]), std::stoll(words[4]),
                parse_neighbor_algorithm(words.size() == 6 ? words[5] : "auto"));
  } else if (words.size() == 6 && words[1] == "rprop") {
    time_rprop(Device(words[0]), load(words[2]), load(words[3]), load(words[4]), words[5]);
  } else if ((words.size() == 6 || words.size() == 7) && words[1] == "cnn") {
    const Index side = std::stoll(words[3]);
    time_cnn(words.back() == "tf32" ? Device(words[0]).with_tf32() : Device(words[0]),
             words.back() == "float64" ? Dtype::float64 : Dtype::float32, words[2], {side, side, std::stoll(words[4])},
             std::stoll(words[5]));
  } else {
    std::cerr << usage;
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace tandem

int main(int argc, char** argv) try {
  return tandem::run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::cerr << "tandem_bench: " << error.what() << '\n';
  return 1;
}
