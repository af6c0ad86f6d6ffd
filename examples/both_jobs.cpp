// Searches points on a spiral, then learns its height. usage: both_jobs [DEVICE]

#include <tandem/core/error.h>
#include <tandem/neighbors/index.h>
#include <tandem/nn/objective.h>
#include <tandem/optim/minimize.h>

#include <cmath>
#include <iostream>

using tandem::Index;
using tandem::Matrix;

int main(int argc, char** argv) try {
  const tandem::Device device(argc > 1 ? argv[1] : "cpu");
  const Matrix points(1000, 2, tandem::Dtype::float32, device);
  points.generate([](Index row, Index col) {
    const double turn = static_cast<double>(row) / 1000;
    return turn * (col == 0 ? std::cos(10 * turn) : std::sin(10 * turn));
  });

  const tandem::Neighbors found = tandem::NeighborIndex(points).search(points.row(500), 3);
  std::cout << "nearest rows: " << found.indices << '\n';

  const Matrix heights = points.create(points.rows(), 1);
  heights.generate([](Index row, Index) { return static_cast<double>(row) / 1000; });
  const tandem::Network network("dense(8) tanh dense(1)", 2, points.dtype(), device);
  tandem::NetworkObjective objective(network, points, heights);
  const tandem::Summary summary =
      minimize(objective, network.parameters(), tandem::RpropOptions{}, {.max_iterations = 2000, .target_loss = 1e-3});
  std::cout << summary.message << '\n';
} catch (const tandem::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
