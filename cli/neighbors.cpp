#include <fmt/core.h>

#include <chrono>

#include "commands.h"
#include "kept_columns.h"
#include "progress_bar.h"
#include "signals.h"
#include "tandem/model/scaling.h"
#include "tandem/neighbors/index.h"

namespace tandem::cli {
namespace {

// A table with its chosen rows, and what its columns are for.
struct Side {
  Table table;
  Table features;
  std::vector<std::string> keep;
};

// Writes neighbours by their rows in the file: a line for each in CSV, a row of k for each query in arrays.
class NeighborWriter final : public RowSink {
 public:
  NeighborWriter(const std::filesystem::path& path, const Side& reference, const Side& queries, Index k)
      : reference_(reference.table), queries_(queries.table), is_csv_(result_format(path) == ResultFormat::csv) {
    std::vector<ResultPart> parts;
    if (is_csv_) {
      parts = {{"query"}, {"rank"}, {"row"}, {"distance"}};
    } else {
      const std::vector<std::string> ranks(k);  // With headings, even one column is a matrix.
      parts = {{"indices", ranks}, {"distances", ranks}};
    }
    kept_of_query_ = add_kept_parts(parts, queries_, queries.keep, "query_");
    if (is_csv_) kept_of_row_ = add_kept_parts(parts, reference_, reference.keep, "row_");
    writer_ = create_result(path, queries_.rows() * (is_csv_ ? k : 1), std::move(parts));
  }

  void write(Index first_query, std::span<const Matrix> found) override {
    constexpr Index most_lines = 1 << 20;  // Bounds the columns that are added here.
    const Index step = std::max<Index>(1, most_lines / found[0].cols());
    for (Index begin = 0; begin == 0 || begin < found[0].rows(); begin += step) {
      const Index end = std::min(begin + step, found[0].rows());
      write_block(first_query + begin, found[0].slice(begin, end), found[1].slice(begin, end));
    }
  }

  void commit() { writer_->commit(); }

 private:
  void write_block(Index first_query, const Matrix& indices, const Matrix& distances) {
    const Index k = indices.cols();
    const Index per_query = is_csv_ ? k : 1;
    const Index lines = indices.rows() * per_query;
    const std::span<const Index> neighbors = indices.values<Index>();
    const auto query_of = [&](Index line) { return first_query + line / per_query; };
    const Matrix rows = index_column(indices.size(), [&](Index i) { return reference_.file_row(neighbors[i]); });

    std::vector<Matrix> parts;
    if (is_csv_) {
      parts = {index_column(lines, [&](Index line) { return queries_.file_row(query_of(line)); }),
               index_column(lines, [&](Index line) { return line % k; }), rows, distances.reshape(lines, 1)};
    } else {
      parts = {rows.reshape(lines, k), distances};
    }
    if (kept_of_query_ > 0) parts.insert(parts.end(), kept_of_query_, index_column(lines, query_of));
    parts.insert(parts.end(), kept_of_row_, indices.reshape(indices.size(), 1));
    writer_->write(first_query * per_query, parts);
  }

  Table reference_;
  Table queries_;
  bool is_csv_;
  Index kept_of_query_ = 0;
  Index kept_of_row_ = 0;
  std::unique_ptr<ResultWriter> writer_;
};

class NeighborsCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("REFERENCE", "The rows to search among (text, .npy or IDX; - is standard input)", reference_path_);
    parser.optional_argument("QUERIES", "The rows to search for (default: each row among the others)", query_path_);
    parser.option("-k", "N", "Neighbours for each query (default: 10)", k_);
    parser.option("-o,--output", "FILE", ".csv, .npy or .npz (default: CSV on standard output)", output_);
    parser.option("--algorithm", "NAME", "auto (the default), kd_tree or brute; all give the same rows", algorithm_,
                  parse_neighbor_algorithm);
    parser.option("--scale", "NAME", "none (the default), standard or image, by the reference rows", scale_,
                  parse_scale);
    parser.option("--keep", "COLUMNS", "Copy these columns to the result as text", data_.choice.keep);
    parser.option("--query-columns", "COLUMNS", "The queries' features (default: as the reference's)", query_columns_);
    parser.option("--query-rows", "A:B", "Only these rows of the queries", query_rows_);
    data_.declare(parser);
    declare_compute(parser, compute_, "the data's own");
    console_.declare(parser);
    parser.examples(
        "  tandem neighbors points.npy -k 20 -o graph.npz\n"
        "  tandem neighbors catalog.csv new.csv -k 1 --columns u,g,r,i,z --keep id\n"
        "  tandem neighbors wine.csv --ignore quality --scale standard | head");
  }

  void run() override {
    const auto start = std::chrono::steady_clock::now();
    if (k_ < 1) throw OptionError("-k must be at least 1");
    if (query_path_.empty() && (!query_columns_.empty() || !query_rows_.empty())) {
      throw OptionError("--query-columns and --query-rows need a file of QUERIES");
    }
    console_.check_table_output(output_, {reference_path_, query_path_});
    const auto [reference, queries] = read_sides();

    const bool is_double = reference.features.dtype() == Dtype::float64 || queries.features.dtype() == Dtype::float64;
    const Dtype dtype = compute_.dtype.value_or(is_double ? Dtype::float64 : Dtype::float32);
    const Device device =
        open_device(compute_, dtype,
                    search_operations(reference.table.rows(), reference.features.cols(), queries.table.rows(), k_));
    const Scaling scaling = fit_scaling(reference.features, scale_);
    const NeighborIndex index(*scaled(reference.features, scaling, dtype), device, algorithm_);
    {
      defer_interrupts();
      NeighborWriter writer(output_, reference, queries, k_);
      ProgressBar bar(console_.wants_bar(output_));
      index.search(*scaled(queries.features, scaling, dtype), k_, writer,
                   {.exclude_own_row = query_path_.empty(), .progress = bar.callback()});
      writer.commit();
    }

    Report report;
    report.add("rows", index.rows());
    report.add("queries", queries.table.rows());
    report.add("features", column_names(column_keys(reference.features)));
    report.add("k", k_);
    report.add("algorithm", to_string(index.algorithm()));
    report.add("dtype", to_string(dtype));
    report.add("device", to_string(device));
    report.add("seconds", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    console_.print_beside_table(report);
  }

 private:
  std::pair<Side, Side> read_sides() const {
    const Table reference = data_.read(reference_path_, console_);
    const Table queries = query_path_.empty() ? reference : data_.read_other(query_path_, query_rows_, console_);
    if (const Index available = reference.rows() - (query_path_.empty() ? 1 : 0); k_ > available) {
      throw ShapeError(fmt::format("-k is {}, but {} has only {} {}", k_, reference.source(),
                                   std::max<Index>(available, 0), query_path_.empty() ? "other rows" : "rows"));
    }

    // A kept column may be in either table. One that is in neither is reported as the reference's.
    ColumnChoice choice = data_.choice;
    std::erase_if(choice.keep, [&](const std::string& column) {
      return has_column(queries, column) && !has_column(reference, column);
    });
    const Table features = choose_features(reference, choice);
    return {{reference, features, choice.keep},
            {queries, find_query_features(queries, features), present_in(queries, data_.choice.keep)}};
  }

  Table find_query_features(const Table& queries, const Table& features) const {
    if (query_columns_.empty()) return match_columns(queries, column_keys(features));
    Table chosen = queries.select_columns(find_columns(queries, query_columns_));
    if (chosen.cols() == features.cols()) return chosen;
    throw ShapeError(fmt::format("--query-columns gives {}, but {} has {} features", chosen.cols(), features.source(),
                                 features.cols()));
  }

  std::filesystem::path reference_path_;
  std::filesystem::path query_path_;
  std::filesystem::path output_ = "-";
  Index k_ = 10;
  NeighborAlgorithm algorithm_ = NeighborAlgorithm::automatic;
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
