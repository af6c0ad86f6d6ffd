#include "output/neighbor_writer.h"

#include <cmath>

#include "tandem/core/profile.h"

namespace tandem::cli {
namespace {

constexpr Index most_lines = 1 << 20;  // Written at once, which bounds the memory for the added columns.

}  // namespace

NeighborWriter::NeighborWriter(const std::filesystem::path& path, ResultRows reference, ResultRows queries,
                               Index query_count, std::optional<Index> k, const std::vector<Index>& counts,
                               const Cluster& ranks)
    : reference_(std::move(reference)), queries_(std::move(queries)) {
  const bool is_csv = result_format(path) == ResultFormat::csv;
  has_lines_ = is_csv || !k;
  std::vector<ResultPart> parts = {
      {"query"}, {"rank"}, {is_csv ? "row" : "indices"}, {is_csv ? "distance" : "distances"}};
  if (!has_lines_) {
    const std::vector<std::string> headings(*k);  // With headings, even one column is a matrix.
    parts = {{"indices", headings}, {"distances", headings}};
  }
  kept_of_query_ = queries_.add_kept_parts(parts, "query_");
  if (is_csv) kept_of_row_ = reference_.add_kept_parts(parts, "row_");

  Index rows = query_count;
  for (const Index count : counts) rows += std::max<Index>(count - 1, 0);
  writer_ = create_shared_result(path, is_csv ? std::nullopt : std::optional(rows), std::move(parts), ranks);
}

void NeighborWriter::write(Index first_query, std::span<const Matrix> found) {
  const Index k = found[0].cols();
  const Index step = std::max<Index>(1, most_lines / k);
  for (Index begin = 0; begin == 0 || begin < found[0].rows(); begin += step) {
    const Index end = std::min(begin + step, found[0].rows());
    const Matrix indices = found[0].slice(begin, end);
    const Matrix distances = found[1].slice(begin, end);
    if (!has_lines_) {
      write_rows(first_query + begin, indices, distances);
      continue;
    }
    NeighborLists lists{{}, {indices.reshape(indices.size(), 1), distances.reshape(indices.size(), 1)}};
    for (Index query = 0; query <= end - begin; ++query) lists.starts.push_back(query * k);
    write_lists(first_query + begin, lists);
  }
}

void NeighborWriter::write_rows(Index first_query, const Matrix& indices, const Matrix& distances) {
  put({file_rows(indices).reshape(indices.rows(), indices.cols()), distances},
      queries_.kept_rows(indices.rows(), [&](Index i) { return first_query + i; }), {});
}

void NeighborWriter::write_lists(Index first_query, const NeighborLists& lists) {
  struct Line {
    Index query, rank, place;  // The place in the lists is -1 if there is no neighbour.
  };
  const std::span<const Index> rows = lists.found.indices.values<Index>();
  std::vector<Line> lines;
  const auto flush = [&] {
    const auto column = [&](const auto& value) {
      return index_column(std::ssize(lines), [&](Index i) { return value(lines[i]); });
    };
    const Matrix found_rows = column([&](const Line& line) { return line.place < 0 ? -1 : rows[line.place]; });
    const Matrix distances(std::ssize(lines), 1, lists.found.distances.dtype());
    const auto copy_distances = [&]<class T>(std::span<T> to) {
      const std::span<const T> from = lists.found.distances.values<T>();
      std::ranges::transform(lines, to.begin(), [&](const Line& line) {
        return line.place < 0 ? static_cast<T>(HUGE_VAL) : from[line.place];
      });
    };
    distances.dtype() == Dtype::float32 ? copy_distances(distances.values<float>())
                                        : copy_distances(distances.values<double>());
    put({column([&](const Line& line) { return queries_.own_file_row(line.query); }),
         column([](const Line& line) { return line.rank; }), file_rows(found_rows), distances},
        queries_.kept_rows(std::ssize(lines), [&](Index i) { return lines[i].query; }), found_rows);
    lines.clear();
  };

  for (Index query = 0; query + 1 < std::ssize(lists.starts); ++query) {
    const Index start = lists.starts[query];
    Index place = start;
    for (; place < lists.starts[query + 1] && rows[place] >= 0; ++place) {
      lines.push_back({first_query + query, place - start, place});
    }
    if (place == start) lines.push_back({first_query + query, 0, -1});
    if (std::ssize(lines) >= most_lines) flush();
  }
  if (!lines.empty() || written_ == 0) flush();
}

Matrix NeighborWriter::file_rows(const Matrix& rows) const {
  const std::span<const Index> values = rows.values<Index>();
  return index_column(rows.size(), [&](Index i) { return values[i] < 0 ? -1 : reference_.file_row(values[i]); });
}

void NeighborWriter::put(std::vector<Matrix> parts, const Matrix& queries, const Matrix& rows) {
  const ProfilePhase phase("write_result");
  parts.insert(parts.end(), kept_of_query_, queries);
  parts.insert(parts.end(), kept_of_row_, rows);
  writer_->write(written_, parts);
  written_ += parts[0].rows();
}

}  // namespace tandem::cli
