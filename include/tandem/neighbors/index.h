#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tandem/cluster/cluster.h"
#include "tandem/core/progress.h"
#include "tandem/matrix/rows.h"

namespace TANDEM_PUBLIC tandem {

// Every algorithm gives the same result, bit for bit. The buffer k-d tree is for points that do not fit the device:
// they stay on the host in chunks, and queries wait in a buffer for each chunk until it is copied over.
enum class NeighborAlgorithm { automatic, kd_tree, brute, buffer_kd_tree };

// "auto", "kd_tree", "brute", "buffer_kd_tree"
std::string_view to_string(NeighborAlgorithm algorithm);
NeighborAlgorithm parse_neighbor_algorithm(std::string_view name);

enum class Metric {
  euclidean,
  manhattan,
  chebyshev,
  cosine,     // 1 - cos(angle). A row of zeros is at 1 from every row.
  haversine,  // The angle between places given as latitude and longitude. It is computed in float64.
};

std::string_view to_string(Metric metric);
Metric parse_metric(std::string_view name);

struct IndexOptions {
  NeighborAlgorithm algorithm = NeighborAlgorithm::automatic;
  Metric metric = Metric::euclidean;
  // For the first three metrics: the period of every column, or of each. A column with 0 does not wrap.
  std::vector<double> box = {};
  // For haversine: whether places and distances are in degrees rather than radians.
  bool degrees = false;

  // The buffer k-d tree's sizes. Giving one makes `automatic` choose it. What is left out follows from the budget.
  std::optional<Index> chunks = {};
  std::optional<int> depth = {};             // Another way to give 2^depth chunks.
  std::optional<Index> buffer_queries = {};  // Those that wait on the host at once.
  std::optional<Index> batch_queries = {};   // Those that go to the device at once.
  // Where a buffer tree keeps its sorted points, in a file that has no name. By default a large one uses TMPDIR.
  std::filesystem::path scratch_folder = {};

  // Cancelling throws Interrupted.
  ProgressCallback progress = {};

  // For haversine: whether a row is longitude, then latitude.
  bool longitude_first = false;
};

// What an index does with a search, and why.
struct SearchPlan {
  NeighborAlgorithm algorithm = NeighborAlgorithm::automatic;
  std::string reason;
  Index chunks = 1;
  int depth = 0;
  Index buffer_queries = 0;  // These two are 0 unless it is a buffer tree.
  Index batch_queries = 0;
  std::size_t index_bytes = 0;
  std::size_t device_bytes = 0;  // Of the index, or of the chunks and batches that are there at once.
};

// One line.
std::string to_string(const SearchPlan& plan);

struct SearchOptions {
  // For a table searched against itself: query i does not find row i. It still finds that row's twins.
  bool exclude_own_row = false;
  // Cancelling throws Interrupted.
  ProgressCallback progress = {};
  // Find only rows within this distance, inclusive. Places left over have row -1 and an infinite distance.
  // count_within() and within() refuse any but their own.
  std::optional<double> radius = {};
};

// A row for each query, nearest first. Equal distances are ordered by row.
struct Neighbors {
  Matrix indices;    // int64
  Matrix distances;  // In the index's dtype.
};

// A list for each query, in the same order, laid end to end on the CPU.
struct NeighborLists {
  std::vector<Index> starts;  // Of each list, and then the end of the last.
  Neighbors found;            // One column.
};

// An index as named values, for storing. The arrays are on the CPU.
struct IndexArrays {
  std::map<std::string, std::string> metadata;
  std::map<std::string, Matrix> tensors;
};

// Exact nearest-neighbour search. It holds its own copy of the points, and any number of threads may search it at
// once. NaN, infinity and magnitudes too far apart for the dtype's squares are DataErrors.
class NeighborIndex {
 public:
  // Builds on the device that holds the points, a row each, in float32 or float64.
  explicit NeighborIndex(const Matrix& points, const IndexOptions& options = {});
  // Builds on `device`. In a cluster, each rank gives its own points, and keeps those of one region of space. It then asks for its own queries, and gets
  // rows numbered among all. Searches and own_rows() are collective, and there are no arrays() or points().
  NeighborIndex(const RowSource& points, const Device& device, const IndexOptions& options = {},
                const Cluster& cluster = {});

  // On the CPU it uses the arrays in place. If they do not fit `device`, it becomes a buffer tree.
  NeighborIndex(const IndexArrays& arrays, const Device& device);
  IndexArrays arrays() const;

  Index rows() const;
  Index cols() const;
  Dtype dtype() const;
  const Device& device() const;
  // With the algorithm that was chosen, and no callback.
  const IndexOptions& options() const;
  // Never `automatic`.
  NeighborAlgorithm algorithm() const { return options().algorithm; }
  SearchPlan plan(Index k) const;

  // A copy on the CPU, in their first order, as they are searched: wrapped into the box, or as unit vectors.
  Matrix points() const;
  // The points as queries for this index alone, for use with exclude_own_row.
  std::unique_ptr<RowSource> own_rows() const;

  // The queries have the index's dtype and are on its device or on the CPU. The result is where they are.
  Neighbors search(const Matrix& queries, Index k, const SearchOptions& options = {}) const;
  // The result is on the CPU.
  Neighbors search(const RowSource& queries, Index k, const SearchOptions& options = {}) const;
  // Streams the result within the device's memory budget. The sink's parts are indices, then distances.
  void search(const RowSource& queries, Index k, RowSink& sink, const SearchOptions& options = {}) const;

  // All rows within `radius`, inclusive. Lists too large for memory are refused before they are made.
  std::vector<Index> count_within(const RowSource& queries, double radius, const SearchOptions& options = {}) const;
  NeighborLists within(const RowSource& queries, double radius, const SearchOptions& options = {}) const;
  // For lists that will be streamed: throws MemoryError if a sample shows that they need more than `bytes` of `store`.
  void require_room_within(const RowSource& queries, double radius, std::size_t bytes, std::string_view store,
                           const SearchOptions& options = {}) const;
  // Streams the lists, whose lengths count_within() has given: take(first query, the lists of some queries).
  void within(const RowSource& queries, double radius, const std::vector<Index>& counts,
              const std::function<void(Index, const NeighborLists&)>& take, const SearchOptions& options = {}) const;

  struct State;

 private:
  friend const State& state_of(const NeighborIndex& handle) { return *handle.state_; }

  std::shared_ptr<const State> state_;
};

struct PlanTiming {
  SearchPlan plan;
  double build_seconds = 0;
  double search_seconds = 0;
};

// Builds and searches buffer trees with several chunk counts and batch sizes that fit the device's budget.
// The least total time comes first; its plan's sizes can go into IndexOptions.
std::vector<PlanTiming> tune_buffer_tree(const RowSource& points, const RowSource& queries, Index k,
                                         const Device& device, const IndexOptions& options = {});

}  // namespace TANDEM_PUBLIC tandem
