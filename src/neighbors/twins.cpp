#include "neighbors/twins.h"

#include "cluster/collectives.h"
#include "core/dispatch.h"
#include "neighbors/buffers.h"
#include "neighbors/magnitudes.h"
#include "neighbors/on_ranks.h"

namespace tandem {
namespace {

// The rows that have no twin before them, one for each place.
std::vector<std::int32_t> first_at_each_place(const IndexState& index, const Neighbors& found) {
  const Index first_row = index.share ? index.share->starts[index.share->cluster.rank()] : 0;
  const Matrix rows = on_host(found.indices);
  const Matrix distances = on_host(found.distances);
  std::vector<std::int32_t> firsts;
  with_real_type(distances.dtype(), [&]<class T>() {
    for (std::int32_t row = 0; row < rows.rows(); ++row) {
      const Index nearest = row * rows.cols();
      if (host_data<T>(distances)[nearest] > 0 || host_data<Index>(rows)[nearest] > first_row + row) {
        firsts.push_back(row);
      }
    }
  });
  return firsts;
}

Matrix numbered_rows(const Matrix& points, std::span<const std::int32_t> numbers) {
  Matrix some(std::ssize(numbers), points.cols(), points.dtype());
  gather_numbered(points, numbers, some);
  return some;
}

}  // namespace

void widen_beyond_twins(const NeighborIndex& index, const Neighbors& found, const Matrix& k_distances,
                        const ProgressCallback& progress) {
  const IndexState& state = index.state();
  const Matrix widened = on_host(k_distances);
  std::vector<std::int32_t> crowded;
  for (std::int32_t row = 0; row < widened.rows(); ++row) {
    if (host_data<double>(widened)[row] == 0) crowded.push_back(row);
  }
  if (!is_true_anywhere(state.cluster(), !crowded.empty())) return;

  const Matrix own = read_all(*index.own_rows());
  const Matrix firsts = numbered_rows(own, first_at_each_place(state, found));
  state.space.turn_points_into_queries(firsts);  // Which is its own inverse.
  const MatrixSource points(firsts);
  const MatrixSource queries(numbered_rows(own, crowded));

  // The search for `found` may have needed another power of two than the index has, but not among ranks.
  const int exponent = state.space.exponent();
  const Space space = state.space.with_exponent(
      state.share ? exponent : exponent_for_all(state.space, extremes_of({points, exponent}, progress)));
  const IndexOptions options{.scratch_folder = state.options.scratch_folder, .progress = progress};
  const auto places =
      state.share ? build_stored_on_ranks(firsts, space, state.device, options, state.cluster())
                  : build_index(ScaledRows({points, exponent}, space, Side::reference), space, state.device, options);

  const Index k = std::min(found.indices.cols() + 1, places->rows);  // The nearest place is the row's own.
  const Destination nearest{allocate_neighbors(queries.rows(), k, own.dtype(), Device())};
  const SearchOptions searching{.progress = progress};
  run_search({{*places, ScaledRows({queries, exponent}, space, Side::queries), searching}, k, nearest});
  with_real_type(own.dtype(), [&]<class T>() {
    for (Index i = 0; i < queries.rows(); ++i) {
      host_data<double>(widened)[crowded[i]] = host_data<T>(nearest.whole.distances)[i * k + k - 1];
    }
  });
  if (!k_distances.device().is_cpu()) k_distances.copy_from(widened);
}

}  // namespace tandem
