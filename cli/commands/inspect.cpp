#include <fmt/core.h>
#include <algorithm>

#include "commands.h"
#include "input.h"
#include "output/cluster_results.h"
#include "output/summaries.h"
#include "tandem/io/internal/choose.h"
#include "tandem/io/internal/table.h"
#include "tandem/model/internal/model.h"
#include "tandem/model/internal/saved_clusters.h"
#include "tandem/model/internal/saved_index.h"

namespace tandem::cli {
namespace {

std::string type_of(const ColumnSummary& column) {
  if (column.numbers + column.texts == 0) return "empty";
  const bool is_mixed = column.type == ColumnType::text && column.numbers > 0 && column.texts > 0;
  return is_mixed ? "mixed" : std::string(to_string(column.type));
}

Report::Value end_of_range(const ColumnSummary& column, double value) {
  if (column.numbers == 0) return {};
  if (column.type != ColumnType::time) return value;
  return Report::Time{value, time_text(column.time_kind, value)};
}

// Drops the columns that are all zero, of which a sparse file may have millions, from the table and from `summaries`.
Table without_zero_columns(const Table& table, std::vector<ColumnSummary>& summaries) {
  std::vector<Index> used;
  for (Index col = 0; col < table.cols(); ++col) {
    if (summaries[col].min == 0 && summaries[col].max == 0 && summaries[col].missing == 0) continue;
    summaries[used.size()] = summaries[col];
    used.push_back(col);
  }
  summaries.resize(used.size());
  return table.select_columns(used);
}

void note_likely_missing_values(const Table& table, const std::vector<ColumnSummary>& summaries,
                                const Console& console) {
  const std::vector<std::string> names = column_names(column_keys(table));
  constexpr Index most_notes = 20;
  for (Index col = 0, count = 0; const std::optional<double>&value : likely_missing_values(table, summaries)) {
    const std::string& name = names[col++];
    if (!value || ++count > most_notes) continue;
    const std::string text =
        table.dtype() == Dtype::float32 ? fmt::format("{}", static_cast<float>(*value)) : fmt::format("{}", *value);
    console.note(
        fmt::format("{0}: in column '{1}', {2} lies far from all other values; if it stands for a missing one, pass "
                    "--missing-values {1}={2}",
                    table.source(), name, text));
  }
}

void add_columns(Report& report, const Table& table, const std::vector<Index>& categories, const Console& console) {
  report.add("format", table.format());
  if (table.variables().size() > 1) report.add("variables", table.variables());
  report.add("rows", table.rows());
  report.add("dtype", to_string(table.dtype()));

  std::vector<ColumnSummary> summaries = table.summarize();
  const Table listed = table.cols() > 1000 && table.stored_cells() ? without_zero_columns(table, summaries) : table;
  note_likely_missing_values(listed, summaries, console);
  if (listed.cols() < table.cols()) report.add("columns_of_zeros", table.cols() - listed.cols());
  const std::vector<std::string> names = column_names(column_keys(listed));
  std::vector<Report::Fields> rows;
  for (Index col = 0; col < listed.cols(); ++col) {
    const ColumnSummary& column = summaries[col];
    rows.push_back(
        {{"column", listed.file_columns()[col]},
         {"name", names[col]},
         {"type", std::ranges::count(categories, listed.file_columns()[col]) > 0 ? "category" : type_of(column)},
         {"min", end_of_range(column, column.min)},
         {"max", end_of_range(column, column.max)},
         {"missing", column.missing}});
  }
  report.add_table("columns", std::move(rows));
}

void add_saved_index(Report& report, const SavedIndex& saved, Index dropped, const Cluster& ranks) {
  report.add("rows", saved.index.rows() + dropped);
  if (dropped > 0) report.add("dropped_rows", dropped);
  report.add("features", column_names(saved.preprocessor.features));
  report.add("scale", to_string(saved.preprocessor.scaling.scale));
  report.add("dtype", to_string(saved.index.dtype()));
  add_plan(report, saved, 10, ranks);
}

class InspectCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("FILE", "A table (FILE[:VARIABLE], or - for standard input), a model, an index or saved clusters",
                    path_);
    data_.declare(parser);
    declare_printing(parser, reports);
    parser.examples(
        "  tandem inspect galaxies.csv\n"
        "  tandem inspect export.txt --encoding utf-16 --decimal ,\n"
        "  tandem inspect redshift.tandem --json");
  }

  void run(Context& context) override {
    const FileKind kind = file_kind(path_);
    if (kind != FileKind::other) data_.refuse_all("cannot apply: " + path_.string() + " is no table");
    Report report;
    if (kind == FileKind::index) {
      report.add("format", "Tandem index");
      add_saved_index(report, load_index(path_, Angles::degrees), 0, context.ranks);
    } else if (kind == FileKind::clusters) {
      const auto [rows, clusters, left_out] = load_clusters(path_, Angles::degrees);
      report.add("format", "Tandem clusters");
      add_saved_index(report, rows, std::ssize(left_out), context.ranks);
      add_hdbscan_options(report, clusters.options(), clusters.options().selection_epsilon);
      add_unit(report, Unit::none, rows.index.options());
      add_cluster_sizes(report, summary_of(clusters), std::ssize(left_out));
    } else if (kind == FileKind::checkpoint) {
      report.add("format", "Tandem checkpoint");
    } else if (kind != FileKind::other) {
      report.add("format", kind == FileKind::encog_network ? "Encog network" : "Tandem model");
      add_model(report, load_model(path_, Angles::degrees), context.ranks);
    } else {
      const Table table = read_first_table(path_, data_, context).own();
      data_.check_text_options({table});
      data_.check_pixel_order(table.is_planar());
      const bool shows_all = data_.choice.columns.empty() && data_.choice.ignore.empty() && data_.choice.keep.empty();
      if (data_.shape) data_.check_shape(candidate_features(table, data_.choice));
      add_columns(report, shows_all ? table : candidate_features(table, data_.choice),
                  find_columns(table, data_.categorical), context.console);
    }
    context.console.print(report);
  }

 private:
  std::filesystem::path path_;
  DataOptions data_;
};

}  // namespace

std::unique_ptr<Command> inspect_command() { return std::make_unique<InspectCommand>(); }

}  // namespace tandem::cli
