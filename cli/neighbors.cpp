#include <fmt/core.h>

#include <chrono>

#include "commands.h"
#include "neighbor_writer.h"
#include "progress_bar.h"
#include "search_options.h"
#include "signals.h"

namespace tandem::cli {
namespace {

struct Job {
  SavedIndex saved;
  Side reference;
  Side queries;
  std::optional<Table> query_features;  // Without them, the index's own rows are the queries.
};

// Two files of LIBSVM text share the lower index base and the greater width.
void align_sparse(Table& first, Table& second) {
  const std::optional<Index> one = first.index_base();
  const std::optional<Index> other = second.index_base();
  if (!one || !other) return;
  const Index base = std::min(*one, *other);
  const Index cols = std::max(first.cols() + *one, second.cols() + *other) - base;
  first = first.resized(cols, base);
  second = second.resized(cols, base);
}

class NeighborsCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("REFERENCE",
                    "The rows to search among (FILE[:VARIABLE], or - for standard input), or a saved index",
                    reference_path_);
    parser.optional_argument("QUERIES", "The rows to search for (default: each row among the others)", query_path_);
    parser.option("-k", "N", "Neighbours for each query (default: 10, or with --radius all)", k_);
    parser.option("--radius", "R", "Only rows within this distance, inclusive", radius_);
    parser.flag("--count", "With --radius, write only how many there are", counts_only_);
    parser.option("-o,--output", "FILE", ".csv, .npy or .npz (default: CSV on standard output)", output_);
    parser.option("--save-index", "FILE", "Save the index, to give later as REFERENCE. Alone, it searches nothing.",
                  index_path_);
    parser.option("--scale", "NAME", "none (the default), standard or image, by the reference rows", scale_,
                  parse_scale);
    parser.option("--query-columns", "COLUMNS", "The queries' features (default: as the reference's)", query_columns_);
    parser.option("--query-rows", "A:B", "Only these rows of the queries", query_rows_);
    declare_index(parser, index_options_);
    data_.declare(parser);
    declare_compute(parser, compute_, "the data's own");
    console_.declare(parser);
    parser.examples(
        "  tandem neighbors points.npy -k 20 -o graph.npz\n"
        "  tandem neighbors catalog.csv new.csv -k 1 --columns u,g,r,i,z --keep id\n"
        "  tandem neighbors stars.csv new.csv --columns dec,ra --metric haversine --radius 0.0003\n"
        "  tandem neighbors huge.npy --memory-limit 512M --save-index huge.index");
  }

  void run() override {
    const auto start = std::chrono::steady_clock::now();
    check_usage();
    const bool searches = index_path_.empty() || !query_path_.empty() || !output_.empty() || k_ || radius_;
    if (!k_ && !radius_) k_ = 10;
    if (output_.empty()) output_ = "-";
    if (searches) console_.check_table_output(output_, {reference_path_, query_path_, index_path_});
    if (!index_path_.empty()) check_output(index_path_, {reference_path_, query_path_});
    if (searches && !index_path_.empty() &&
        weakly_canonical(absolute(index_path_)) == weakly_canonical(absolute(output_))) {
      throw OptionError("the result and the index need different names");
    }

    const Job job = is_index_file(reference_path_) ? open_index() : build_index(searches);
    const NeighborIndex& index = job.saved.index;
    defer_interrupts();
    if (!index_path_.empty()) job.saved.save(index_path_);

    Report report;
    report.add("rows", index.rows());
    if (searches) report.add("queries", search(job));
    report.add("features", column_names(job.saved.features));
    if (searches && k_) report.add("k", *k_);
    if (radius_) report.add("radius", *radius_);
    add_plan(report, index, k_.value_or(1));
    report.add("dtype", to_string(index.dtype()));
    report.add("device", to_string(index.device()));
    report.add("seconds", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    console_.print_beside_table(report);
  }

 private:
  void check_usage() const {
    if (k_.value_or(1) < 1) throw OptionError("-k must be at least 1");
    if (!(radius_.value_or(0) >= 0)) throw OptionError("--radius must be 0 or more");
    if (counts_only_ && (!radius_ || k_)) throw OptionError("--count needs --radius, and no -k");
    if (query_path_.empty() && (!query_columns_.empty() || !query_rows_.empty())) {
      throw OptionError("--query-columns and --query-rows need a file of QUERIES");
    }
  }

  Job build_index(bool searches) const {
    Table reference = data_.read(reference_path_, console_);
    Table queries = query_path_.empty() ? reference : data_.read_other(query_path_, query_rows_, console_);
    align_sparse(reference, queries);
    if (const Index available = reference.rows() - (query_path_.empty() ? 1 : 0);
        searches && !radius_ && k_ > available) {
      throw ShapeError(fmt::format("-k is {}, but {} has only {} {}", k_.value_or(0), reference.source(),
                                   std::max<Index>(available, 0), query_path_.empty() ? "other rows" : "rows"));
    }

    // A kept column may be in either table. One that is in neither is reported as the reference's.
    ColumnChoice choice = data_.choice;
    std::erase_if(choice.keep, [&](const std::string& column) {
      return has_column(queries, column) && !has_column(reference, column);
    });
    const Table features = choose_features(reference, choice);
    const Table query_features = find_query_features(queries, column_keys(features));
    return {index_of(reference, features, data_, scale_, index_options_, compute_, query_features, k_.value_or(10),
                     console_),
            side_of(reference, choice.keep), side_of(queries, present_in(queries, data_.choice.keep)), query_features};
  }

  Job open_index() const {
    const IndexOptions& given = index_options_;
    if (scale_ != Scale::none || given.metric != Metric::euclidean || !given.box.empty() ||
        given.algorithm != NeighborAlgorithm::automatic || given.chunks || given.depth || given.buffer_queries ||
        given.batch_queries || !data_.rows.empty() || !data_.choice.columns.empty() || !data_.categorical.empty()) {
      throw OptionError(
          fmt::format("{} is a saved index, which settles the rows, columns, scaling, metric and algorithm",
                      reference_path_.string()));
    }
    Job job{SavedIndex::load(reference_path_)};
    job.reference.file_row = [rows = job.saved.file_rows](Index row) { return rows.empty() ? row : rows[row]; };
    job.queries = job.reference;
    if (!query_path_.empty()) {
      const Table queries = data_.read_other(query_path_, query_rows_, console_);
      job.queries = side_of(queries, data_.choice.keep);
      job.query_features = find_query_features(queries, job.saved.features);
    } else if (!data_.choice.keep.empty()) {
      throw OptionError("a saved index holds no columns to --keep");
    }
    const Index count = job.query_features ? job.query_features->rows() : job.saved.index.rows();
    job.saved.index = place_index(job.saved.index, compute_, count, k_.value_or(10));
    return job;
  }

  Table find_query_features(const Table& queries, const ColumnKeys& keys) const {
    if (query_columns_.empty() && resized_for(queries, keys).columns_cut() > 0) {
      throw ShapeError(fmt::format("{} has indices past the {} columns of {}", queries.source(), keys.positions.size(),
                                   reference_path_.string()));
    }
    if (query_columns_.empty()) return match_columns(queries, keys);
    Table chosen = queries.select_columns(find_columns(queries, query_columns_));
    if (chosen.cols() == std::ssize(keys.positions)) return chosen;
    throw ShapeError(fmt::format("--query-columns gives {}, but {} has {} features", chosen.cols(),
                                 reference_path_.filename().string(), keys.positions.size()));
  }

  // Returns the number of queries.
  Index search(const Job& job) const {
    const NeighborIndex& index = job.saved.index;
    const auto queries = job.query_features ? job.saved.queries(*job.query_features) : index.own_rows();
    ProgressBar bar(console_.wants_bar(output_));
    const SearchOptions options{query_path_.empty(), bar.callback(), radius_};
    const double radius = radius_.value_or(0);
    const std::vector<Index> counts = k_ ? std::vector<Index>() : index.count_within(*queries, radius, options);
    if (counts_only_) {
      write_row_values(output_, job.queries, "query", "count", Matrix(queries->rows(), 1, counts));
      return queries->rows();
    }
    NeighborWriter writer(output_, job.reference, job.queries, queries->rows(), k_, counts);
    if (k_) {
      index.search(*queries, *k_, writer, options);
    } else if (counts.empty()) {
      writer.write_lists(0, {{0}, {Matrix(0, 1, Dtype::int64), Matrix(0, 1, index.dtype())}});
    } else {
      index.within(
          *queries, radius, counts, [&](Index first, const NeighborLists& lists) { writer.write_lists(first, lists); },
          options);
    }
    writer.commit();
    return queries->rows();
  }

  std::filesystem::path reference_path_;
  std::filesystem::path query_path_;
  std::filesystem::path output_;
  std::filesystem::path index_path_;
  std::optional<Index> k_;
  std::optional<double> radius_;
  bool counts_only_ = false;
  IndexOptions index_options_;
  Scale scale_ = Scale::none;
  std::vector<std::string> query_columns_;
  std::string query_rows_;
  DataOptions data_;
  ComputeOptions compute_;
  Console console_;
};

}  // namespace

std::unique_ptr<Command> neighbors_command() { return std::make_unique<NeighborsCommand>(); }

}  // namespace tandem::cli
