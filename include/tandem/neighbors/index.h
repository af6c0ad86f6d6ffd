#pragma once

#include <memory>
#include <string_view>

#include "tandem/core/progress.h"
#include "tandem/matrix/rows.h"

namespace tandem {

// Every algorithm gives the same result, bit for bit.
enum class NeighborAlgorithm { automatic, kd_tree, brute };

// "auto", "kd_tree", "brute"
std::string_view to_string(NeighborAlgorithm algorithm);
NeighborAlgorithm parse_neighbor_algorithm(std::string_view name);

struct SearchOptions {
  // For a table searched against itself: query i does not find row i. It still finds that row's twins.
  bool exclude_own_row = false;
  // Cancelling throws Interrupted.
  ProgressCallback progress = {};
};

// A row for each query, nearest first. Equal distances are ordered by row.
struct Neighbors {
  Matrix indices;    // int64
  Matrix distances;  // Euclidean, in the index's dtype.
};

// Exact Euclidean k-nearest-neighbour search. It holds its own copy of the points, and any number of threads
// may search it at once. NaN, infinity and values so large that a squared distance could overflow are
// DataErrors.
class NeighborIndex {
 public:
  // Builds on the device that holds the points, a row each, in float32 or float64.
  explicit NeighborIndex(const Matrix& points, NeighborAlgorithm algorithm = NeighborAlgorithm::automatic);
  NeighborIndex(const Matrix& points, const Device& device, NeighborAlgorithm algorithm = NeighborAlgorithm::automatic);
  NeighborIndex(const RowSource& points, const Device& device,
                NeighborAlgorithm algorithm = NeighborAlgorithm::automatic);

  Index rows() const;
  Index cols() const;
  Dtype dtype() const;
  const Device& device() const;
  // Never `automatic`.
  NeighborAlgorithm algorithm() const;
  // A copy on the CPU, in their first order.
  Matrix points() const;

  // The queries have the index's dtype and are on its device or on the CPU. The result is where they are.
  Neighbors search(const Matrix& queries, Index k, const SearchOptions& options = {}) const;
  // Streams the result within the device's memory budget. The sink's parts are indices, then distances.
  void search(const RowSource& queries, Index k, RowSink& sink, const SearchOptions& options = {}) const;

  struct State;

 private:
  std::shared_ptr<const State> state_;
};

// A rough count of the arithmetic in building an index and searching it, for choose_device().
double search_operations(Index rows, Index cols, Index queries, Index k);

}  // namespace tandem
