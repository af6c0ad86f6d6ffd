// Rows are measured in parts, which are cut by their numbers among all ranks' rows and merged in order.

#include "model/preprocess/moments.h"

#include "core/dispatch.h"
#include "core/threads.h"
#include "distributed/collectives.h"
#include "io/table.h"
#include "matrix/matrix.h"
#include "model/preprocess/blocks.h"

namespace tandem {

static auto fields_of(Moments& moments) { return std::tie(moments.count, moments.means, moments.squares); }

namespace {

// The pairwise update of Chan, Golub and LeVeque (1979).
void merge(Moments& total, const Moments& part) {
  const double share = part.count / (total.count + part.count);
  for (std::size_t col = 0; col < total.means.size(); ++col) {
    const double gap = part.means[col] - total.means[col];
    total.means[col] += gap * share;
    total.squares[col] += part.squares[col] + gap * total.count * share * gap;
  }
  total.count += part.count;
}

// The means are of differences from `origin`.
Moments measure_part(const Matrix& rows, const double* weights, const std::vector<double>& origin) {
  const Index cols = rows.cols();
  Moments part{0, std::vector<double>(cols), std::vector<double>(cols)};
  with_real_type(rows.dtype(), [&]<class T>() {
    const auto for_each_row = [&](const auto& take) {
      const T* values = host_data<T>(rows);
      for (Index row = 0; row < rows.rows(); ++row, values += cols) take(values, weights != nullptr ? weights[row] : 1);
    };
    for_each_row([&](const T* row, double weight) {
      part.count += weight;
      for (Index col = 0; col < cols; ++col) part.means[col] += weight * (row[col] - origin[col]);
    });
    for (double& mean : part.means) mean /= part.count;
    for_each_row([&](const T* row, double weight) {
      for (Index col = 0; col < cols; ++col) {
        const double gap = row[col] - origin[col] - part.means[col];
        part.squares[col] += weight * gap * gap;
      }
    });
  });
  return part;
}

// Rows [begin, end) in float64, and their weights as a column.
std::pair<Matrix, Matrix> weighted_rows(const Table& data, const std::vector<double>& weights, Index begin, Index end) {
  const Matrix column(end - begin, 1, Dtype::float64);
  for (Index row = begin; double& weight : column.values<double>()) weight = weights.empty() ? 1 : weights[row++];
  return {data.read(begin, end).to(Dtype::float64), column};
}

Matrix stacked(const Matrix& top, const Matrix& bottom) {
  if (bottom.rows() == 0) return top;
  Matrix both = top.create(top.rows() + bottom.rows());
  both.copy_from(top, {.at = 0});
  both.copy_from(bottom, {.at = top.rows()});
  return both;
}

}  // namespace

Moments moments_of(const Table& data, const std::vector<double>& weights, const ProgressCallback& progress,
                   const Cluster& cluster) {
  const Index cols = data.cols();
  // Measured about the first row, a constant column's mean is exact, and a column far from zero loses no digits.
  const Matrix first_rows = all_gather_rows(cluster, data.read(0, std::min<Index>(1, data.rows())).to(Dtype::float64));
  if (first_rows.rows() == 0) fail<DataError>("{} has no rows", data.source());
  const std::vector<double> origin = first_rows.row(0).to_vector<double>();

  // A part is read twice, so it should stay in the cache, but one of very wide rows must still be worth its merge.
  const Index part_rows =
      std::clamp<Index>(4 * rows_per_task(cols), std::min<Index>(256, 32 * rows_per_task(cols)), 4096);
  // The rank's rows from `head` to `tail` are whole parts. Earlier rows finish a part that an earlier rank began.
  const std::vector<Index> starts = rank_offsets(cluster, data.rows());
  const Index first = starts[cluster.rank()];
  const Index head = std::min(data.rows(), round_up(first, part_rows) - first);
  const Index whole_parts = (data.rows() - head) / part_rows;
  const Index tail = head + whole_parts * part_rows;

  Moments total{0, std::vector<double>(cols), std::vector<double>(cols)};
  std::vector<Moments> waiting;
  const auto merge_waiting = [&] {
    for (const Moments& part : std::exchange(waiting, {})) merge(total, part);
  };
  for_each_block(whole_parts, part_rows * cols, "measuring", progress, [&](Index begin, Index end) {
    const Index offset = head + begin * part_rows;
    waiting.resize(waiting.size() + (end - begin));
    const std::span parts = std::span(waiting).last(end - begin);
    read_numbers_in_blocks(data, offset, head + end * part_rows, part_rows, [&](Index from, Index, const Matrix& rows) {
      parts[from / part_rows] = measure_part(rows, weights.empty() ? nullptr : &weights[offset + from], origin);
    });
    if (cluster.is_first()) merge_waiting();
  });

  std::vector<Index> counts(cluster.size());
  if (head > 0) counts[std::ranges::upper_bound(starts, first - first % part_rows) - starts.begin() - 1] = head;
  const Route route(cluster, counts);
  const auto [head_rows, head_weights] = weighted_rows(data, weights, 0, head);
  const auto [tail_rows, tail_weights] = weighted_rows(data, weights, tail, data.rows());
  const Matrix last_rows = stacked(tail_rows, route.send(head_rows));
  const Matrix last_weights = stacked(tail_weights, route.send(head_weights));
  if (last_rows.rows() > 0) waiting.push_back(measure_part(last_rows, host_data<double>(last_weights), origin));

  for (int rank = 0; rank < cluster.size(); ++rank) {
    if (rank == cluster.rank()) merge_waiting();
    total = all_gather(cluster, rank == cluster.rank() ? total : Moments())[rank];
  }
  for (Index col = 0; col < cols; ++col) total.means[col] += origin[col];
  return total;
}

}  // namespace tandem
