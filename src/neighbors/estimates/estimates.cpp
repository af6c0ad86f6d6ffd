#include "tandem/neighbors/estimates.h"

#include <cmath>
#include <ranges>

#include "core/dispatch.h"
#include "core/names.h"
#include "core/threads.h"
#include "device/launch.h"
#include "device/profiled.h"
#include "distributed/collectives.h"
#include "neighbors/estimates/duplicates.h"
#include "neighbors/estimates/reduce_lists.h"
#include "neighbors/execute/state.h"
#include "neighbors/index/asking.h"
#include "tandem/matrix/operations.h"
#include "tandem/neighbors/internal/estimates.h"
#include "tandem/neighbors/internal/index.h"

namespace tandem {
namespace {

constexpr Names<Weights, 2> weight_names{"weights", {"uniform", "distance"}};
constexpr Index default_estimate_k = 5;

// reduce.cl as C++, for one type of distance.
template <class Distance>
struct HostReductions {
  using real = double;
#include "core/dialect-inl.h"
#include "neighbors/estimates/reduce.cl"
};

using Reduction = HostReductions<float>::Reduction;

// Reduces each query's neighbours to `cols` numbers. `values` and the result are float64, on the neighbours' device.
Matrix reduce(Reduction kind, Weights weights, const Neighbors& found, const Matrix& values, Index cols) {
  const Device& device = found.indices.device();
  const Index k = found.indices.cols();
  const bool by_distance = weights == Weights::distance;
  Matrix out(found.indices.rows(), cols, Dtype::float64, device, "the estimates");
  const Profiled profiled("reduce_neighbors", out.dtype(), device,
                          found.indices.bytes() + found.distances.bytes() + out.bytes());
  if (!device.is_cpu()) {
    Program program("neighbors/estimates/gpu/estimate.cl", out.dtype());
    program.define("DISTANCE", dialect_name(found.distances.dtype()));
    gpu_of(device).kernel(program, "estimate")(grid_of_items(out.size()), kind, by_distance, found.indices,
                                               found.distances, k, values, values.cols(), out, out.rows(), cols);
    return out;
  }
  with_real_type(found.distances.dtype(), [&]<class T>() {
    parallel_blocks(out.size(), rows_per_task(k), [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        host_data<double>(out)[i] = HostReductions<T>::estimated(
            static_cast<int>(kind), by_distance, host_data<Index>(found.indices) + i / cols * k,
            host_data<T>(found.distances) + i / cols * k, k, host_data<double>(values), values.cols(), i % cols);
      }
    });
  });
  return out;
}

// The row of `values` for each neighbour, in float64. All matrices are on the CPU.
Matrix gathered_values(const Neighbors& found, const Matrix& values) {
  const Matrix gathered(found.indices.size(), values.cols(), values.dtype(), Device(), "the neighbours' targets");
  if (!gathered.empty()) gather_rows(values, found.indices, gathered);
  return gathered.to(Dtype::float64);
}

// The row of `values` for each neighbour, on the CPU. With several ranks, each rank has the values of the rows it gave.
Matrix values_of(const NeighborIndex& index, const Neighbors& found, const Matrix& values) {
  if (const auto& shard = state_of(index).shard) {
    return fetch_rows(shard->cluster, values, shard->starts, found.indices.values<Index>());
  }
  return gathered_values(found, values);
}

// The neighbours, numbered as the rows of values_of() are.
Neighbors renumbered(const Neighbors& found) {
  const Matrix places = found.indices.create();
  std::ranges::copy(std::views::iota(Index{0}, places.size()), host_data<Index>(places));
  return {places, found.distances};
}

// Calls reduce(), after fetching the neighbours' values from other ranks if the index is split among ranks.
Matrix reduce_in(const NeighborIndex& index, Reduction kind, Weights weights, const Neighbors& found,
                 const Matrix& values, Index cols) {
  return state_of(index).shard ? reduce(kind, weights, renumbered(found), values_of(index, found, values), cols)
                               : reduce(kind, weights, found, values, cols);
}

// The index's GPU if its searches stay there and `bytes` more leave it room to work, and otherwise the CPU.
Device device_to_reduce(const NeighborIndex& index, std::size_t bytes) {
  const Device& device = index.device();
  const bool stays =
      !device.is_cpu() && !are_drivers_inherited && state_of(index).is_device_resident() && device.info().float64;
  return stays && bytes <= device.largest_allocation() / 2 ? device : Device();
}

// Searches a block at a time and gives each block's neighbours, on `device`, to estimate(neighbours).
Matrix estimate_in_blocks(const NeighborIndex& index, const RowSource& queries, const EstimateOptions& options,
                          const Device& device, Index cols, const std::function<Matrix(const Neighbors&)>& estimate) {
  Matrix all(queries.rows(), cols, Dtype::float64, Device(), "the estimates");
  search_to_sink(index, queries, options.k.value_or(default_estimate_k), {options.exclude_own_row, options.progress},
                 device, 24 * cols,
                 [&](Index first, const Neighbors& found) { all.copy_from(estimate(found), {.at = first}); });
  return all;
}

// Returns `values`, which must be labels if there are `classes`.
Matrix checked_labels(const Matrix& values, std::optional<Index> classes) {
  if (!classes) return values;
  const Matrix labels = on_host(values);
  for (const double label : labels.values<double>()) {
    if (!(label >= 0 && label < static_cast<double>(*classes)) || label != std::floor(label)) {
      fail<DataError>("the label {} is not one of 0:{}", label, *classes);
    }
  }
  return values;
}

// Searches a block of queries at a time, and calls take(first query, lists) for each.
void for_each_list_block(const NeighborIndex& index, const RowSource& queries, const EstimateOptions& options,
                         const std::function<void(Index, const NeighborLists&)>& take) {
  const SearchOptions search{options.exclude_own_row, options.progress, options.radius};
  if (options.radius && !options.k) {
    index.within(queries, *options.radius, index.count_within(queries, *options.radius, search), take, search);
    return;
  }
  // With a radius, k may exceed the rows.
  const Index k = options.k.value_or(default_estimate_k);
  search_to_sink(index, queries, options.radius ? std::min(k, std::max<Index>(1, index.rows())) : k, search, Device(),
                 0, [&](Index first, const Neighbors& found) { take(first, filled_places(found)); });
}

// Every row's target or label, on the CPU. Ranks get their lists in different numbers of calls, so they cannot fetch
// targets from each other on the way.
Matrix values_for_lists(const NeighborIndex& index, const Matrix& given, bool are_labels) {
  const auto& shard = state_of(index).shard;
  const Matrix values = are_labels && !shard ? on_host(given) : on_host(given).to(Dtype::float64);
  return shard ? all_gather_rows(shard->cluster, values) : values;
}

Matrix estimate_from_lists(Reduction kind, const NeighborIndex& index, const RowSource& queries, const Matrix& given,
                           std::optional<Index> classes, Index cols, const EstimateOptions& options) {
  const Matrix values = values_for_lists(index, given, classes.has_value());
  Matrix all(queries.rows(), cols, Dtype::float64, Device(), "the estimates");
  for_each_list_block(index, queries, options, [&](Index first, const NeighborLists& lists) {
    const WeightedLists weighted(lists, options.weights == Weights::distance, options.weight_function);
    const Matrix out = all.slice(first, first + std::ssize(lists.starts) - 1);
    if (!classes) return weighted.find_means(values, out);
    const Matrix labels = checked_labels(gathered_values(lists.found, values), classes);
    kind == Reduction::VOTE ? weighted.find_votes(labels, out) : weighted.find_winners(labels, out);
  });
  return all;
}

// `classes` is empty for targets that are not labels.
Matrix estimate_from(Reduction kind, const NeighborIndex& index, const RowSource& queries, const Matrix& given,
                     std::optional<Index> classes, const EstimateOptions& options) {
  const auto checked = [&](const Matrix& values) { return checked_labels(values, classes); };
  return together(state_of(index).cluster(), [&] {
    if (options.weight_function && options.weights != Weights::uniform) {
      fail<OptionError>("give either weights by distance or a weight function");
    }
    if (classes && given.cols() != 1) fail<ShapeError>("the labels must be one column, not {}", given.cols());
    if (const Index rows = state_of(index).given_rows(); given.rows() != rows) {
      fail<ShapeError>("there are {} targets for {} reference rows", given.rows(), rows);
    }
    const Index cols = kind == Reduction::VOTE ? classes.value_or(0) : given.cols();
    if (options.radius || options.weight_function) {
      return estimate_from_lists(kind, index, queries, given, classes, cols, options);
    }
    const Index k = std::max<Index>(1, options.k.value_or(default_estimate_k));
    // Converting, checking and uploading every row's target would cost far more than searching for a few queries.
    if (!state_of(index).shard && queries.rows() < given.rows() / k / 4) {
      return estimate_in_blocks(index, queries, options, Device(), cols, [&](const Neighbors& found) {
        return reduce(kind, options.weights, renumbered(found), checked(values_of(index, found, given)), cols);
      });
    }
    const Device device = device_to_reduce(index, given.size() * sizeof(double));
    const Matrix values = checked(given.to(Dtype::float64)).to(device);
    return estimate_in_blocks(index, queries, options, device, cols, [&](const Neighbors& found) {
      return reduce_in(index, kind, options.weights, found, values, cols);
    });
  });
}

// The outlier factors: the neighbours' mean density over the query's own.
Matrix factors_from(const NeighborIndex& index, const Neighbors& found, const Matrix& k_distances,
                    const Matrix& densities) {
  Matrix factors = reduce_in(index, Reduction::MEAN, Weights::uniform, found, densities, 1).to(Device());
  const Matrix own = reduce_in(index, Reduction::DENSITY, Weights::uniform, found, k_distances, 1).to(Device());
  std::ranges::transform(factors.values<double>(), own.values<double>(), factors.values<double>().begin(),
                         std::divides());
  if (std::ranges::any_of(factors.values<double>(), [](double factor) { return !std::isfinite(factor); })) {
    fail<DataError>("the distances are so small or large that an outlier factor overflows float64; scale the rows");
  }
  return factors;
}

}  // namespace

std::string_view to_string(Weights weights) { return weight_names[weights]; }
Weights parse_weights(std::string_view name) { return weight_names.parse(name); }

Neighbors neighbors_of_own_rows(NeighborIndex index, const std::vector<Index>& rows, Index k) {
  if (state_of(index).shard) fail<OptionError>("leaving out rows needs them all, and this index is split among ranks");
  return index.search(*own_rows_of(shared_state_of(index), rows), k);
}

Matrix neighbor_means(const NeighborIndex& index, const RowSource& queries, const Matrix& targets,
                      const EstimateOptions& options) {
  return estimate_from(Reduction::MEAN, index, queries, targets, {}, options);
}

Matrix neighbor_votes(const NeighborIndex& index, const RowSource& queries, const Matrix& labels, Index classes,
                      const EstimateOptions& options) {
  return estimate_from(Reduction::VOTE, index, queries, labels, classes, options);
}

Matrix neighbor_classes(const NeighborIndex& index, const RowSource& queries, const Matrix& labels, Index classes,
                        const EstimateOptions& options) {
  return estimate_from(Reduction::WINNER, index, queries, labels, classes, options).to(Dtype::int64);
}

void for_each_vote(const NeighborIndex& index, const RowSource& queries, const Matrix& labels, Index classes,
                   const EstimateOptions& options, const VoteVisitor& visit) {
  state_of(index).cluster().together([&] {
    const Matrix values = values_for_lists(index, labels, /*are_labels=*/true);
    for_each_list_block(index, queries, options, [&](Index first, const NeighborLists& lists) {
      WeightedLists(lists, options.weights == Weights::distance, options.weight_function)
          .visit_votes(checked_labels(gathered_values(lists.found, values), classes), classes,
                       [&](Index list, auto present, auto shares) { visit(first + list, present, shares); });
    });
  });
}

OutlierFactors find_outlier_factors(const NeighborIndex& index, Index k, const ProgressCallback& progress) {
  return together(state_of(index).cluster(), [&]() -> OutlierFactors {
    // Three reductions need the same neighbours, each after the one before has finished for every row.
    const Device device = device_to_reduce(index, index.rows() * (16 * std::max<Index>(k, 0) + 8 * index.cols() + 32));
    const SearchOptions options{.exclude_own_row = true, .progress = progress};
    // Points that were converted are not queries.
    const bool searches_points = !device.is_cpu() && state_of(index).embedding.is_plain();
    Neighbors found = searches_points ? index.search(index.points().to(device), k, options)
                                      : index.search(*index.own_rows(), k, options);
    found = {found.indices.to(device), found.distances.to(device)};
    const Matrix k_distances = reduce(Reduction::LAST_DISTANCE, Weights::uniform, found, {}, 1);
    use_k_distinct_distances(index, found, k_distances, progress);
    const Matrix densities = reduce_in(index, Reduction::DENSITY, Weights::uniform, found, k_distances, 1);
    return {k_distances.to(Device()), densities.to(Device()), factors_from(index, found, k_distances, densities)};
  });
}

Matrix outlier_factors_of(const NeighborIndex& index, const RowSource& queries, Index k, const OutlierFactors& own,
                          const ProgressCallback& progress) {
  return together(state_of(index).cluster(), [&] {
    for (const Matrix& column : {own.k_distances, own.densities}) {
      require_like(column, state_of(index).given_rows(), 1, Matrix(0, 0, Dtype::float64), "the outlier factors");
    }
    const Device device = device_to_reduce(index, 2 * own.densities.bytes());
    const Matrix k_distances = own.k_distances.to(device);
    const Matrix densities = own.densities.to(device);
    return estimate_in_blocks(index, queries, {.k = k, .progress = progress}, device, 1, [&](const Neighbors& found) {
      return factors_from(index, found, k_distances, densities);
    });
  });
}

}  // namespace tandem
