#pragma once

#include <filesystem>
#include <vector>

#include "output/report.h"
#include "output/result_rows.h"
#include "tandem/model/internal/table_clusters.h"

// What `cluster` writes and reports, of which `predict` and `inspect` share some.

namespace tandem::cli {

// The memberships of `rows` rows, of which those at `positions` were `found`. The others are noise.
Memberships with_dropped_as_noise(const Memberships& found, const std::vector<Index>& positions, Index rows);

// Each writes a table of HDBSCAN's. `rows` are those that were clustered.
void write_tree(const std::filesystem::path& path, const TableClusters& clusters, const ResultRows& rows);
void write_centroids(const std::filesystem::path& path, const TableClusters& clusters);
void write_medoids(const std::filesystem::path& path, const TableClusters& clusters, const ResultRows& rows,
                   const ProgressCallback& progress);

// Adds the method and its options. `epsilon` is as the user gave it.
void add_hdbscan_options(Report& report, const HdbscanOptions& options, double epsilon);
// Adds the count of the clusters, the noise, and the sizes of the largest. The `dropped` rows are noise too.
void add_cluster_sizes(Report& report, const ClusterSummary& summary, Index dropped);

}  // namespace tandem::cli
