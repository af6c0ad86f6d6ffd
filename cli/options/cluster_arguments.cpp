#include "options/cluster_arguments.h"

namespace tandem::cli {
namespace {

// Throws now for an extension that no result has.
std::filesystem::path parse_table_name(const std::string& text) {
  result_format(parse_file_name(text));
  return text;
}

}  // namespace

void ClusterArguments::declare(Parser& parser) {
  parser.argument("DATA", "The rows to cluster (FILE[:VARIABLE], or - for standard input)", search.reference_path);
  parser.option("--min-size N", "The fewest rows in a cluster (default: 5; with --radius, 1)", options.min_size);
  parser.option("--min-samples N",
                "The rows, with itself, that make a row's surroundings dense (default: --min-size; with --radius, 5)",
                options.min_samples);
  parser.option("--radius R",
                "Run DBSCAN, not HDBSCAN, within this distance, such as 0.2, 5arcsec or 300m; with --min-samples 1 it "
                "is friends-of-friends",
                options.radius, parse_distance);
  parser.option("--weights COLUMN", "With --radius, what each row counts for towards --min-samples", weights);
  parser.option("-o,--output FILE",
                "The result: .csv[.gz], .parquet, .fits, .ply, .npy or .npz (default: CSV on standard output)",
                search.output);
  parser.option("--scale NAME", "Scale features: none (the default), standard or image", search.scale, parse_scale);
  parser.option("--missing NAME", "Missing values: refuse (the default), or drop the row, which is then noise",
                search.missing, parse_missing);

  parser.section("HDBSCAN");
  HdbscanOptions& hdbscan = options.hdbscan;
  parser.option("--selection NAME", "The clusters to keep: eom, the most stable (the default), or leaf, the finest",
                hdbscan.selection, parse_cluster_selection);
  parser.option("--epsilon R", "Keep together the clusters that part below this distance, such as 0.2 or 300m",
                options.epsilon, parse_distance);
  parser.option("--max-size N", "With eom, split any cluster of more rows", hdbscan.max_cluster_size);
  parser.flag("--single-cluster", "Allow all rows to form one cluster", hdbscan.allow_single_cluster);
  parser.option("--alpha X", "Divide the distances between rows, but not the core distances, by this (default: 1)",
                hdbscan.alpha);
  parser.option("--centroids FILE", "Write each cluster's size and mean", centroids_path, parse_table_name);
  parser.option("--medoids FILE", "Write each cluster's size and most central row", medoids_path, parse_table_name);
  parser.option("--tree FILE",
                "Write the minimum spanning tree as i,j,weight; with --min-samples 1, of plain distances", tree_path,
                parse_table_name);
  parser.option("--save FILE", "Save the clusters, for `tandem predict`", save_path, parse_file_name);
  declare_index(parser, search.index);
  search.data.declare(parser);
}

void ClusterArguments::check_usage(const Cluster& ranks) const {
  const GivenOptions& given = search.data.given;
  if (options.radius) {
    given.refuse({"--selection", "--epsilon", "--max-size", "--single-cluster", "--alpha", "--centroids", "--medoids",
                  "--tree", "--save"},
                 "is for HDBSCAN, which takes no --radius");
  } else {
    given.refuse({"--weights"}, "is for DBSCAN, which needs --radius");
  }
  if (given.has("--weights") && weights.empty()) throw OptionError("--weights needs a column");
  if (search.missing == Missing::fill)
    throw OptionError("--missing fill would gather such rows at the mean; to make them noise, pass --missing drop");
  options.check(ranks);
}

ClusterColumnOptions ClusterArguments::column_options() const {
  const DataOptions& data = search.data;
  return {data.choice, data.categorical, weights, options.unit(), search.index, data.given.has("--metric")};
}

}  // namespace tandem::cli
