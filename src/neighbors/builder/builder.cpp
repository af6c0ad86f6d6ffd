// Chooses an algorithm, builds its index, and times the buffer tree's choices.

#include <cmath>
#include <limits>

#include "core/names.h"
#include "core/stopwatch.h"
#include "device/profiled.h"
#include "device/state.h"
#include "matrix/access.h"
#include "neighbors/execute/out_of_core.h"
#include "neighbors/execute/several_devices.h"
#include "tandem/neighbors/internal/index.h"

namespace tandem {
namespace {

constexpr Names<NeighborAlgorithm, 4> algorithm_names{"algorithm", {"auto", "kd_tree", "brute", "buffer_kd_tree"}};

// Beyond this many, boxes get no frame, and prune too little even if the data lie near a thin surface.
constexpr Index most_tree_cols = 64;
constexpr Index fewest_tree_rows = 256;

// Levina and Bickel's (2004) estimate, from how fast distances grow with rank in a sample.
double intrinsic_dimension(const RowSource& points) {
  constexpr Index runs = 128;
  constexpr Index k = 8;
  const Index run = std::min<Index>(16, points.rows() / runs);
  const Matrix sample(runs * run, points.cols(), points.dtype());
  for (Index i = 0; i < runs; ++i) {
    sample.copy_from(points.read(i * (points.rows() / runs), i * (points.rows() / runs) + run), {.at = i * run});
  }
  const Matrix probes = sample.create(runs / 2);
  for (Index i = 0; i < probes.rows(); ++i) probes.copy_from(sample.row(2 * i * run), {.at = i});

  const Matrix distances = rough_distances(sample, probes, k + 1).to(Dtype::float64);
  double logs = 0;
  double terms = 0;
  for (Index i = 0; i < probes.rows(); ++i) {
    const std::span<double> row = distances.row(i).values<double>();
    for (Index rank = 1; rank < k && row[1] > 0; ++rank, ++terms) logs += std::log(row[k] / row[rank]);
  }
  return terms == 0 ? 0 : std::min(terms / logs, static_cast<double>(points.cols()));
}

std::pair<NeighborAlgorithm, std::string> choose_in_memory(const RowSource& points) {
  if (points.rows() <= fewest_tree_rows) return {NeighborAlgorithm::brute, "there are few rows"};
  if (points.cols() > most_tree_cols) return {NeighborAlgorithm::brute, "there are many columns"};
  if (points.cols() <= 10) return {NeighborAlgorithm::kd_tree, "there are few columns"};
  // A walk looks at about 2^dimension leaves.
  const double dimension = intrinsic_dimension(points);
  const bool prunes = dimension < 0.8 * std::log2(static_cast<double>(points.rows()));
  return {prunes ? NeighborAlgorithm::kd_tree : NeighborAlgorithm::brute,
          fmt::format("the rows fill about {:.0f} dimensions", dimension)};
}

bool has_sizes(const IndexOptions& options) {
  return options.chunks || options.depth || options.buffer_queries || options.batch_queries;
}

void require_buffer_tree(const IndexOptions& options, std::string_view what) {
  if (options.algorithm == NeighborAlgorithm::kd_tree || options.algorithm == NeighborAlgorithm::brute) {
    fail<OptionError>("{} for buffer_kd_tree, not {}", what, to_string(options.algorithm));
  }
}

void require_valid_sizes(const IndexOptions& options) {
  if (has_sizes(options)) require_buffer_tree(options, "chunks, depth and buffer sizes are");
  if (!options.scratch_folder.empty()) require_buffer_tree(options, "a scratch folder is");
  if (options.chunks && options.depth) fail<OptionError>("give either the chunks or the depth");
  if (options.depth.value_or(0) < 0 || options.depth.value_or(0) > 20) {
    fail<OptionError>("the depth must be from 0 to 20");
  }
  if (std::min({options.chunks.value_or(1), options.buffer_queries.value_or(1), options.batch_queries.value_or(1)}) <
      1) {
    fail<OptionError>("the numbers of chunks and of queries in a buffer or batch must be at least 1");
  }
  if (options.buffer_queries && options.batch_queries > options.buffer_queries) {
    fail<OptionError>("a batch of {} queries cannot be taken from a buffer of {}", options.batch_queries.value_or(0),
                      *options.buffer_queries);
  }
}

}  // namespace

std::string_view to_string(NeighborAlgorithm algorithm) { return algorithm_names[algorithm]; }
NeighborAlgorithm parse_neighbor_algorithm(std::string_view name) { return algorithm_names.parse(name); }

std::string to_string(const SearchPlan& plan) {
  const auto mebibytes = [](std::size_t bytes) { return static_cast<double>(bytes) / (1 << 20); };
  std::string start = fmt::format("{}, since {}; an index of {:.1f} MiB", to_string(plan.algorithm), plan.reason,
                                  mebibytes(plan.index_bytes));
  if (plan.algorithm != NeighborAlgorithm::buffer_kd_tree) return start;
  return fmt::format("{} in {} chunks (depth {}), buffers of {} queries, batches of {}, {:.1f} MiB on the device",
                     start, plan.chunks, plan.depth, plan.buffer_queries, plan.batch_queries,
                     mebibytes(plan.device_bytes));
}

bool tree_fits(const MetricEmbedding& embedding, Index rows, bool is_split, const Device& device,
               std::size_t extra_bytes) {
  const std::size_t bytes = Tree::bytes_for(rows, embedding.cols(), embedding.dtype(), is_split);
  const std::size_t leaves = round_up(rows, tree_width) * embedding.cols() * size_of(embedding.dtype());
  return bytes + std::max(extra_bytes, bytes / 8) <= available_memory(device) && leaves <= device.largest_allocation();
}

std::shared_ptr<const IndexState> build_index(const RowSource& points, const MetricEmbedding& embedding,
                                              const Device& device, IndexOptions options) {
  if (device.members().size() > 1) {
    return with_replicas(build_index(points, embedding, builder_among(device), options), device);
  }
  constexpr Index most_rows = std::numeric_limits<std::int32_t>::max();
  const Index rows = points.rows();
  if (rows > most_rows) fail<ShapeError>("an index holds at most {} rows, but there are {}", most_rows, rows);
  require_valid_sizes(options);
  const std::size_t data_bytes = rows * embedding.cols() * size_of(embedding.dtype());
  const Profiled profiled("build_index", embedding.dtype(), device, 2 * data_bytes);

  std::string reason = "it was asked for";
  if (options.algorithm == NeighborAlgorithm::automatic) {
    std::tie(options.algorithm, reason) = choose_in_memory(points);
    // Building holds the points as they came, unless they are the caller's own memory, and two orders of the rows.
    const Matrix first = points.read(0, std::min<Index>(rows, 1));
    const bool is_there = rows > 0 && first.is_view() && first.device() == device;
    const bool has_room = tree_fits(embedding, rows, options.algorithm == NeighborAlgorithm::kd_tree, device,
                                    (is_there ? 0 : data_bytes) + 9 * rows);
    if (has_sizes(options) || (!has_room && rows > fewest_tree_rows)) {
      options.algorithm = NeighborAlgorithm::buffer_kd_tree;
      reason = has_room ? options.chunks || options.depth ? "its chunks were given" : "its buffer sizes were given"
                        : "the rows do not fit the device's budget";
    } else {
      options.scratch_folder.clear();
    }
  }

  const ProgressCallback progress = std::exchange(options.progress, {});
  auto state = std::make_shared<IndexState>(IndexState{std::move(options), std::move(reason), embedding, device, rows});
  if (state->is_buffered()) {
    build_buffer_tree(points, *state, progress);
  } else {
    const Matrix all = read_all(points, device);
    const bool is_split = state->options.algorithm == NeighborAlgorithm::kd_tree;
    const std::optional<RotationChoice> choice =
        is_split && state->metric.is_euclidean() ? choose_rotation(all) : std::nullopt;
    const Tree& tree = state->trees.emplace_back(rows, embedding.cols(), embedding.dtype(), is_split, device,
                                                 choice ? choice->box_cols : 0);
    if (choice) tree.rotation.copy_from(choice->rotation);
    build_tree(all, tree, [&](Index done) { report(progress, "building", done, rows); });
  }
  return state;
}

std::shared_ptr<const IndexState> placed_on(const std::shared_ptr<const IndexState>& index, const Device& device) {
  const MetricEmbedding& embedding = index->embedding;
  IndexOptions options = index->options;
  const Index largest = std::ranges::max_element(index->trees, {}, &Tree::rows)->rows;
  const std::size_t more_for_buffers =
      index->is_buffered() ? 2 * Tree::bytes_for(largest, embedding.cols(), embedding.dtype(), true) : 0;
  if (!device.is_cpu() && !tree_fits(embedding, largest, index->trees[0].is_split(), device, more_for_buffers)) {
    options.algorithm = NeighborAlgorithm::automatic;
    return build_index(StoredRows(index, RowRole::reference), embedding, device, options);
  }
  auto state = std::make_shared<IndexState>(
      IndexState{options, index->reason, embedding, device, index->rows, index->trees, index->top});
  if (!state->is_buffered()) state->trees[0] = state->trees[0].on(device);
  index->require_unchanged();
  return state;
}

Matrix rough_distances(const Matrix& points, const Matrix& queries, Index k, const SearchOptions& options) {
  const MetricEmbedding embedding({}, points.cols(), points.dtype());
  const auto index = build_index(MatrixSource(points), embedding, Device(), {.algorithm = NeighborAlgorithm::brute});
  const Destination found{allocate_neighbors(queries.rows(), k, points.dtype(), Device())};
  run_nearest({{*index, MatrixSource(queries), options}, k, found});
  return found.whole.distances;
}

double search_operations(Index rows, Index cols, Index queries, Index k) {
  const auto all = static_cast<double>(rows);
  const bool is_tree = cols <= most_tree_cols && rows > fewest_tree_rows;
  // A walk looks at about twice as many points for every two more columns.
  const double visited =
      is_tree ? std::min(all, 30.0 * static_cast<double>(k) * std::exp2(static_cast<double>(cols) / 2)) : all;
  // Building, and keeping the best, are branches and cache misses, counted as the arithmetic that takes as long.
  const double per_query = 3 * static_cast<double>(cols) * visited + 1000 * static_cast<double>(k);
  return (is_tree ? 3000 * all : 0) + static_cast<double>(queries) * per_query;
}

std::vector<PlanTiming> tune_buffer_tree(const RowSource& points, const RowSource& queries, Index k,
                                         const Device& device, const IndexOptions& options) {
  struct Discard final : RowSink {
    void write(Index /*first_row*/, std::span<const Matrix> /*parts*/) override {}
  } discard;
  const auto time = [&](const IndexOptions& candidate) {
    const Stopwatch building;
    const NeighborIndex index(points, device, candidate);
    PlanTiming timing{index.plan(k), building.seconds()};
    const Stopwatch searching;
    index.search(queries, k, discard, {.progress = options.progress});
    timing.search_seconds = searching.seconds();
    return timing;
  };

  require_buffer_tree(options, "tuning is");
  IndexOptions candidate = options;
  candidate.algorithm = NeighborAlgorithm::buffer_kd_tree;
  const SearchPlan first = time(candidate).plan;  // Untimed, since it compiles the kernels.
  candidate.depth = {};
  std::vector<PlanTiming> timings;
  for (const Index factor : {1, 2, 4}) {
    for (const Index divisor : {1, 4}) {
      candidate.chunks = first.chunks * factor;
      candidate.batch_queries = ceil_div(first.batch_queries, divisor);
      timings.push_back(time(candidate));
    }
  }
  std::ranges::sort(timings, {}, [](const PlanTiming& timing) { return timing.build_seconds + timing.search_seconds; });
  return timings;
}

}  // namespace tandem
