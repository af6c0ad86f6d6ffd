#include "commands.h"
#include "input/model_columns.h"
#include "input/tables.h"
#include "output/progress_bar.h"
#include "output/result_rows.h"
#include "output/summaries.h"
#include "process/signals.h"
#include "tandem/core/profile.h"
#include "tandem/io/internal/share.h"
#include "tandem/model/internal/angle_units.h"

namespace tandem::cli {
namespace {

std::vector<std::string> prefixed(const std::string& prefix, std::vector<std::string> names) {
  for (std::string& name : names) name.insert(0, prefix);
  return names;
}

// What to write besides the predictions.
struct Extras {
  bool probabilities = false, spread = false, derivatives = false;
};

// Writes the kept columns, then the predictions, then the extras.
class PredictionWriter final : public RowSink {
 public:
  PredictionWriter(const std::filesystem::path& path, const Model& model, ResultRows rows, Table features,
                   const Extras& extras, const Cluster& ranks)
      : model_(model), rows_(std::move(rows)), features_(std::move(features)), extras_(extras) {
    const std::vector<std::string> targets = column_names(model.targets());
    std::vector<ResultPart> parts;
    kept_ = rows_.add_kept_parts(parts, "");
    ResultPart& prediction = parts.emplace_back(ResultPart{"prediction"});
    if (model.task() == Task::classify) prediction.texts = Table(model.labels());
    if (targets.size() > 1) prediction.headings = prefixed("prediction_", targets);
    if (extras.probabilities) parts.push_back({"probabilities", prefixed("probability_", model.labels())});
    if (extras.spread)
      parts.push_back({"spread", targets.size() > 1 ? prefixed("spread_", targets) : std::vector<std::string>()});
    if (extras.derivatives) {
      std::vector<std::string>& headings = parts.emplace_back(ResultPart{"derivatives"}).headings;
      for (const std::string& output : model.task() == Task::classify ? model.labels() : targets) {
        std::ranges::copy(prefixed("d_" + output + "/d_", column_names(model.features())),
                          std::back_inserter(headings));
      }
    }
    writer_ = create_shared_result(path, features_.rows(), std::move(parts), ranks);
  }

  void write(Index first_row, std::span<const Matrix> predicted) override {
    const ProfilePhase phase("write_result");
    std::vector<Matrix> parts(kept_, rows_.kept_rows(predicted[0].rows(), [&](Index i) { return first_row + i; }));
    parts.insert(parts.end(), predicted.begin(), predicted.end());
    const Table block = features_.slice(first_row, first_row + predicted[0].rows());
    if (extras_.spread) parts.push_back(model_.spread(block));
    if (extras_.derivatives) parts.push_back(model_.derivatives(block));
    writer_->write(first_row, parts);
  }

  void commit() { writer_->commit(); }

 private:
  const Model& model_;
  ResultRows rows_;
  Table features_;
  Extras extras_;
  Index kept_ = 0;
  std::unique_ptr<ResultWriter> writer_;
};

class PredictCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("MODEL", "A model that `tandem train` saved, or one of Encog's networks", model_path_);
    parser.argument("DATA", "The rows to predict for (FILE[:VARIABLE], or - for standard input)", path_);
    parser.option("-o,--output", "FILE", "The result: .csv, .npy or .npz (default: CSV on standard output)", output_);
    parser.flag("--probabilities", "Add the probability of each class", extras_.probabilities);
    parser.flag(
        "--spread",
        "Add the standard deviation among an ensemble's networks (the default for a model trained with --ensemble)",
        extras_.spread);
    parser.flag("--derivatives", "Add each output's derivative by each feature", extras_.derivatives);
    data_.declare(parser);
    declare_compute(parser, compute_, "the model's own");
    declare_reports(parser, reports);
    parser.list_first({"--keep", "--device"});
    parser.examples(
        "  tandem predict redshift.tandem new.csv --keep id,ra,dec -o redshifts.csv\n"
        "  tandem predict letters.tandem unseen.csv --probabilities | head");
  }

  bool runs_on_all_ranks() const override { return true; }

  void run(const Context& context) override {
    compute_.cluster = context.ranks;
    context.console.check_table_output(output_, {model_path_, path_});
    context.recording.start("Predicting for " + short_name(path_), {output_}, {model_path_, path_});
    const Model saved = load_model(path_for_rank(model_path_, context.ranks), Angles::degrees);
    const TableShare share = read_first_table(path_, data_, context);
    data_.check_text_options({share.own()});
    const Table table = resized_with_note(share.own(), saved.features(), context.console);
    const Table features = find_features(table, data_.choice, saved.features());
    const Model model = model_for(saved, data_, table).to(compute_, table.rows());
    extras_.spread = extras_.spread || (model.reports_spread() && model.members().size() > 1);
    if (extras_.spread) model.spread(features.slice(0, 0));  // Throws now, before any output, if it has no spread.
    {
      defer_interrupts();
      PredictionWriter writer(output_, model, own_result_rows(share, data_.choice.keep, output_), features, extras_,
                              context.ranks);
      ProgressBar bar(context.console, output_);
      model.predict(features, writer, {.probabilities = extras_.probabilities, .progress = bar.callback()});
      writer.commit();
    }

    Report report;
    report.add("rows", share.rows());
    report.add("dtype", to_string(model.dtype()));
    add_placement(report, model.device(), context.ranks);
    context.console.print_beside_table(report);
    context.recording.finish(report);
  }

 private:
  std::filesystem::path model_path_;
  std::filesystem::path path_;
  std::filesystem::path output_ = "-";
  Extras extras_;
  DataOptions data_;
  ComputeOptions compute_;
};

}  // namespace

std::unique_ptr<Command> predict_command() { return std::make_unique<PredictCommand>(); }

}  // namespace tandem::cli
