#include "commands.h"
#include "input.h"
#include "output/cluster_results.h"
#include "output/progress_bar.h"
#include "output/result_rows.h"
#include "output/summaries.h"
#include "process/signals.h"
#include "tandem/core/profile.h"
#include "tandem/io/internal/share.h"
#include "tandem/model/internal/model.h"
#include "tandem/model/internal/saved_clusters.h"
#include "tandem/neighbors/internal/index.h"

namespace tandem::cli {
namespace {

std::vector<std::string> prefixed(const std::string& prefix, std::vector<std::string> names) {
  for (std::string& name : names) name.insert(0, prefix);
  return names;
}

class PredictCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    runs_on_all_ranks = true;
    parser.argument("MODEL", "What `tandem train` or `tandem cluster` saved, or one of Encog's networks", model_path_);
    parser.argument("DATA", "The rows to predict for (FILE[:VARIABLE], or - for standard input)", path_);
    parser.option("-o,--output FILE",
                  "The result: .csv[.gz], .parquet, .fits, .ply, .npy or .npz (default: CSV on standard output)",
                  output_);
    parser.flag("--probabilities", "Add the probability of each class", adds_probabilities_);
    parser.option(
        "--interval COVERAGE",
        "Add low and high, which hold this share of new targets, such as 0.9, and outside, which is 1 for a row "
        "far from the training rows",
        coverage_);
    parser.flag("--spread", "Add the standard deviation among an ensemble's networks (on if trained with --ensemble)",
                adds_spread_);
    parser.flag("--derivatives", "Add each output's derivative by each feature", adds_derivatives_);
    parser.option("--missing NAME",
                  "Missing values and new categories: refuse, or fill with the mean (default: as in training); for "
                  "clusters, drop makes a row with a missing value noise",
                  missing_, parse_missing);
    data_.declare(parser);
    declare_compute(parser, compute, "the model's own");
    declare_reports(parser, reports);
    parser.list_first({"--keep", "--device"});
    parser.examples(
        "  tandem predict redshift.tandem new.csv --keep id,ra,dec -o redshifts.csv\n"
        "  tandem predict wing.tandem designs.csv --interval 0.9\n"
        "  tandem predict letters.tandem unseen.csv --probabilities | head");
  }

  void run(Context& context) override {
    context.start_table("Predicting for " + short_name(path_), output_, {model_path_, path_});
    const bool has_clusters = file_kind(path_for_rank(model_path_, context.ranks)) == FileKind::clusters;
    context.finish_table(has_clusters ? assign_clusters(context) : apply_model(context));
  }

 private:
  Report apply_model(Context& context) {
    if (missing_ == Missing::drop)
      throw OptionError("--missing drop would part the predictions from their rows; pass --missing fill");
    Model saved = load_model(path_for_rank(model_path_, context.ranks), Angles::degrees);
    if (missing_) saved = saved.with_missing(*missing_);
    const TableShare share = read_first_table(path_, reading_for(saved, data_), context);
    data_.check_text_options({share.own()});
    const Table table = resized_with_note(share.own(), saved.features(), context.console);
    const Table features = find_features(table, data_.choice, saved.features());
    const Model model = model_for(saved, data_, table, features).to(compute, table.rows());
    adds_spread_ = adds_spread_ || (model.reports_spread() && model.members().size() > 1);
    if (adds_spread_) model.spread(features.slice(0, 0));  // Throws now, before any output, if it has no spread.
    if (coverage_) has_outside_ = model.intervals(features.slice(0, 0), *coverage_).outside.cols() > 0;
    defer_interrupts();
    write_predictions(model, features, result_rows(share, data_.choice.keep, output_), context);

    Report report;
    report.add("rows", share.rows());
    if (has_outside_) report.add("outside_rows", context.ranks.sum(outside_rows_));
    report.add("dtype", to_string(model.dtype()));
    add_placement(report, model.device(), context.ranks);
    return report;
  }

  // A probability is always written, so --probabilities asks for nothing new.
  Report assign_clusters(Context& context) {
    data_.given.refuse({"--interval", "--spread", "--derivatives"},
                       "is for networks, but " + model_path_.string() + " holds clusters");
    SavedClusters saved = load_clusters(path_for_rank(model_path_, context.ranks), Angles::degrees);
    Preprocessor& preprocessor = saved.rows.preprocessor;
    preprocessor.fills_gaps = missing_ == Missing::fill;
    data_.text.keeps_empty_rows = missing_.value_or(Missing::refuse) != Missing::refuse;
    const TableShare share = read_first_table(path_, data_, context);
    data_.check_text_options({share.own()});
    const Table table = resized_with_note(share.own(), preprocessor.features, context.console);
    const Table features = find_features(table, data_.choice, preprocessor.features);
    check_fitted_columns(preprocessor, data_, table, features);
    data_.check_pixel_order(table.is_planar());
    const SearchRows asked(share, features, missing_.value_or(Missing::refuse), context.ranks);
    const Index neighbors = saved.clusters.options().min_samples.value_or(1);
    const NeighborIndex index = place_index(saved.rows.index, compute, asked.features.rows(), neighbors);

    defer_interrupts();
    Memberships found = saved.clusters.with_index(index).predict(*queries_by_position(saved.rows, asked.features),
                                                                 ProgressBar(context.console, output_).callback());
    if (asked.dropped > 0) found = with_dropped_as_noise(found, asked.own_positions, table.rows());
    const ResultRows rows = result_rows(share, data_.choice.keep, output_);
    std::vector<ResultPart> parts;
    std::vector<Matrix> columns(rows.add_kept_parts(parts, ""), rows.kept_rows(table.rows(), std::identity()));
    parts.insert(parts.end(), {{"cluster"}, {"probability"}});
    columns.insert(columns.end(), {found.labels, found.probabilities});
    write_columns(output_, std::move(parts), columns, context.ranks);

    Report report;
    report.add("rows", share.rows());
    if (asked.dropped > 0) report.add("dropped_rows", asked.dropped);
    report.add("noise_rows", context.ranks.sum(std::ranges::count(found.labels.values<Index>(), noise_label)));
    report.add("dtype", to_string(index.dtype()));
    add_placement(report, last_device(index), context.ranks);
    return report;
  }

  // Adds the prediction to a result's parts, and then whatever the options ask for.
  void add_parts(std::vector<ResultPart>& parts, const Model& model) const {
    const std::vector<std::string> targets = column_names(model.targets());
    ResultPart& prediction = parts.emplace_back(ResultPart{"prediction"});
    if (!model.labels().empty()) prediction.texts = Table(model.labels());
    if (targets.size() > 1) prediction.headings = prefixed("prediction_", targets);
    if (adds_probabilities_) parts.push_back({"probabilities", prefixed("probability_", output_names(model))});
    const auto add_for_each_target = [&](const std::string& name) {
      parts.push_back({name, targets.size() > 1 ? prefixed(name + "_", targets) : std::vector<std::string>()});
    };
    if (coverage_) {
      add_for_each_target("low");
      add_for_each_target("high");
    }
    if (has_outside_) parts.push_back({"outside"});
    if (adds_spread_) add_for_each_target("spread");
    if (!adds_derivatives_) return;
    std::vector<std::string>& headings = parts.emplace_back(ResultPart{"derivatives"}).headings;
    for (const std::string& output : output_names(model)) {
      std::ranges::copy(prefixed("d_" + output + "/d_", column_names(model.features())), std::back_inserter(headings));
    }
  }

  void add_intervals(const Intervals& intervals, std::vector<Matrix>& columns) {
    columns.insert(columns.end(), {intervals.low, intervals.high});
    if (!has_outside_) return;
    columns.push_back(intervals.outside);
    outside_rows_ += std::ranges::count(intervals.outside.values<Index>(), 1);
  }

  void write_predictions(const Model& model, const Table& features, const ResultRows& rows, Context& context) {
    std::vector<ResultPart> parts;
    const Index kept = rows.add_kept_parts(parts, "");
    add_parts(parts, model);
    const auto writer = create_shared_result(output_, features.rows(), std::move(parts), context.ranks);
    FunctionSink sink([&](Index first_row, std::span<const Matrix> predicted) {
      const ProfilePhase phase("write_result");
      std::vector<Matrix> columns(kept, rows.kept_rows(predicted[0].rows(), [&](Index i) { return first_row + i; }));
      columns.insert(columns.end(), predicted.begin(), predicted.end());
      const Table block = features.slice(first_row, first_row + predicted[0].rows());
      if (coverage_) add_intervals(model.intervals(block, *coverage_), columns);
      if (adds_spread_) columns.push_back(model.spread(block));
      if (adds_derivatives_) columns.push_back(model.derivatives(block));
      writer->write(first_row, columns);
    });
    ProgressBar bar(context.console, output_);
    model.predict(features, sink, {.probabilities = adds_probabilities_, .progress = bar.callback()});
    writer->commit();
  }

  std::filesystem::path model_path_, path_;
  std::filesystem::path output_ = "-";
  bool adds_probabilities_ = false, adds_spread_ = false, adds_derivatives_ = false;
  std::optional<double> coverage_;
  bool has_outside_ = false;  // A model of images has intervals without it.
  Index outside_rows_ = 0;
  std::optional<Missing> missing_;
  DataOptions data_;
};

}  // namespace

std::unique_ptr<Command> predict_command() { return std::make_unique<PredictCommand>(); }

}  // namespace tandem::cli
