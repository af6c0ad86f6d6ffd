#include "options/search_arguments.h"

#include "output/progress_bar.h"

namespace tandem::cli {

void declare_index(Parser& parser, IndexOptions& options) {
  parser.section("Searching");
  parser.option(
      "--metric", "NAME",
      "euclidean (the default), manhattan, chebyshev, cosine, or haversine (in degrees; latitude first, unless named)",
      [&options](const std::string& name) {
        options.metric = parse_metric(name);
        options.degrees = options.metric == Metric::haversine;
      });
  parser.option(
      "--box", "PERIODS",
      "Measure to each row's nearest image, with this period in every column or one for each; 0 does not wrap",
      options.box);
  parser.option("--algorithm", "NAME", "auto (the default), kd_tree, buffer_kd_tree or brute; all give the same rows",
                options.algorithm, parse_neighbor_algorithm);
  parser.option("--chunks", "N", "Cut a buffer tree into this many (default: as the memory limit needs)",
                options.chunks);
  parser.option("--depth", "N", "Instead, into 2^N", options.depth);
  parser.option("--buffer-queries", "N", "The queries that wait for the chunks at once", options.buffer_queries);
  parser.option("--batch-queries", "N", "The queries that go to the device at once", options.batch_queries);
}

SavedIndex index_of(const Table& table, const Table& features, const DataOptions& data, Scale scale,
                    IndexOptions options, const ComputeOptions& compute, const Table& queries, Index k,
                    const Console& console) {
  ProgressBar bar(console.wants_bar());
  options.progress = bar.callback();
  data.check_shape(features);
  data.check_pixel_order(table.is_planar());
  SavedIndex saved =
      index_table(features, data.categorical_among(table, features), scale, options, compute, queries, k);
  for (Index row = 0; row < features.rows() && features.rows() != features.file_rows() && ranks().size() == 1; ++row) {
    saved.file_rows.push_back(features.file_row(row));
  }
  return saved;
}

void add_plan(Report& report, const NeighborIndex& index, Index k) {
  const SearchPlan plan = index.plan(k);
  report.add("metric", to_string(index.options().metric));
  report.add("algorithm", to_string(plan.algorithm));
  report.add("reason", plan.reason);
  report.add("index_bytes", Report::Bytes{plan.index_bytes});
  if (ranks().size() > 1) report.add("rank_index_bytes", ranks().gather(std::to_string(plan.index_bytes)));
  if (plan.algorithm == NeighborAlgorithm::buffer_kd_tree) {
    report.add("chunks", plan.chunks);
    report.add("depth", Index{plan.depth});
    report.add("buffer_queries", plan.buffer_queries);
    report.add("batch_queries", plan.batch_queries);
    report.add("device_bytes", Report::Bytes{plan.device_bytes});
  }
}

}  // namespace tandem::cli
