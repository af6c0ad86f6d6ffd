#include "output/cluster_results.h"

#include <algorithm>

#include "output/summaries.h"
#include "tandem/io/internal/choose.h"

namespace tandem::cli {
namespace {

// Writes a line for each cluster: its label, its size and the further parts.
void write_for_each_cluster(const std::filesystem::path& path, const TableClusters& clusters,
                            std::vector<ResultPart> parts, std::vector<Matrix> columns) {
  const Index count = clusters.summary().count;
  parts.insert(parts.begin(), {{"cluster"}, {"size"}});
  columns.insert(columns.begin(), {index_column(count, std::identity()), Matrix(count, 1, clusters.sizes())});
  write_columns(path, std::move(parts), columns, {});
}

}  // namespace

Memberships with_dropped_as_noise(const Memberships& found, const std::vector<Index>& positions, Index rows) {
  const auto padded = [&]<class T>(const Matrix& column, T of_noise) {
    Matrix all(rows, 1, column.dtype());
    const std::span<T> to = all.values<T>();
    std::ranges::fill(to, of_noise);
    for (std::size_t row = 0; const T value : column.values<T>()) to[positions[row++]] = value;
    return all;
  };
  // DBSCAN's probabilities have no column.
  return {padded(found.labels, noise_label),
          found.probabilities.cols() == 0 ? Matrix() : padded(found.probabilities, 0.0)};
}

void write_tree(const std::filesystem::path& path, const TableClusters& clusters, const ResultRows& rows) {
  const Matrix& edges = clusters.hdbscan().spanning_tree().edges;
  const auto ends = [&, all = edges.values<Index>()](Index side) {
    return index_column(edges.rows(), [&](Index edge) { return rows.file_row(all[2 * edge + side]); });
  };
  write_columns(path, {{"i"}, {"j"}, {.name = "weight", .unit = clusters.unit_name()}},
                {ends(0), ends(1), clusters.tree_weights()}, {});
}

void write_centroids(const std::filesystem::path& path, const TableClusters& clusters) {
  write_for_each_cluster(path, clusters, {{"centroids", column_names(column_keys(clusters.features()))}},
                         {clusters.centroids()});
}

void write_medoids(const std::filesystem::path& path, const TableClusters& clusters, const ResultRows& rows,
                   const ProgressCallback& progress) {
  const std::vector<Index> medoids = clusters.hdbscan().medoids(progress);
  const Index count = std::ssize(medoids);
  const Table& features = clusters.features();
  const std::vector<std::string> names = column_names(column_keys(features));
  std::vector<ResultPart> parts = {{"row"}};
  for (Index col = 0; col < features.cols(); ++col) {
    if (std::ranges::count(rows.kept, names[col], &ResultRows::KeptColumn::name) == 0)
      parts.push_back({.name = names[col], .texts = features.select_columns({col})});
  }
  rows.add_kept_parts(parts, "");
  std::vector<Matrix> columns(parts.size(), Matrix(count, 1, medoids));
  columns[0] = index_column(count, [&](Index cluster) { return rows.file_row(medoids[cluster]); });
  write_for_each_cluster(path, clusters, std::move(parts), std::move(columns));
}

void add_hdbscan_options(Report& report, const HdbscanOptions& options, double epsilon) {
  report.add("method", "hdbscan");
  report.add("min_size", options.min_cluster_size);
  report.add("min_samples", options.min_samples.value_or(options.min_cluster_size));
  report.add("selection", to_string(options.selection));
  if (epsilon > 0) report.add("epsilon", epsilon);
  if (options.max_cluster_size) report.add("max_size", *options.max_cluster_size);
  if (options.allow_single_cluster) report.add("single_cluster", true);
  if (options.alpha != 1) report.add("alpha", options.alpha);
}

void add_cluster_sizes(Report& report, const ClusterSummary& summary, Index dropped) {
  const auto share = [rows = static_cast<double>(std::max<Index>(1, summary.rows + dropped))](Index part) {
    return Report::Rough{static_cast<double>(part) / rows};
  };
  report.add("clusters", summary.count);
  if (summary.count > 0) {
    report.add("largest_size", summary.largest[0].size);
    report.add("smallest_size", summary.smallest_size);
  }
  report.add("noise_rows", summary.noise + dropped);
  report.add("noise_share", share(summary.noise + dropped));
  std::vector<Report::Fields> rows;
  rows.reserve(summary.largest.size());
  for (const auto& [cluster, size] : summary.largest)
    rows.push_back({{"cluster", cluster}, {"size", size}, {"share", share(size)}});
  report.add_table("sizes", std::move(rows));
}

}  // namespace tandem::cli
