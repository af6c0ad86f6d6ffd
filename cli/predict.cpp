#include "commands.h"
#include "kept_columns.h"
#include "models.h"
#include "progress_bar.h"
#include "signals.h"

namespace tandem::cli {
namespace {

std::vector<std::string> prefixed(const std::string& prefix, std::vector<std::string> names) {
  for (std::string& name : names) name.insert(0, prefix);
  return names;
}

// Writes the kept columns, then the predictions.
class PredictionWriter final : public RowSink {
 public:
  PredictionWriter(const std::filesystem::path& path, const Model& model, const Table& table,
                   const std::vector<std::string>& keep, bool with_probabilities) {
    std::vector<ResultPart> parts;
    kept_ = add_kept_parts(parts, table, keep, "");
    ResultPart& prediction = parts.emplace_back(ResultPart{"prediction"});
    if (model.task() == Task::classify) prediction.texts = Table(model.labels());
    if (model.targets().positions.size() > 1) {
      prediction.headings = prefixed("prediction_", column_names(model.targets()));
    }
    if (with_probabilities) parts.push_back({"probabilities", prefixed("probability_", model.labels())});
    writer_ = create_result(path, table.rows(), std::move(parts));
  }

  void write(Index first_row, std::span<const Matrix> predicted) override {
    std::vector<Matrix> parts(kept_, index_column(predicted[0].rows(), [&](Index i) { return first_row + i; }));
    parts.insert(parts.end(), predicted.begin(), predicted.end());
    writer_->write(first_row, parts);
  }

  void commit() { writer_->commit(); }

 private:
  Index kept_ = 0;
  std::unique_ptr<ResultWriter> writer_;
};

class PredictCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("MODEL", "What `tandem train` saved", model_path_);
    parser.argument("DATA", "The rows to predict for (text, .npy, .mat or IDX; - is standard input)", path_);
    parser.option("-o,--output", "FILE", ".csv, .npy or .npz (default: CSV on standard output)", output_);
    parser.flag("--probabilities", "Add the probability of each class", probabilities_);
    parser.option("--keep", "COLUMNS", "Copy these columns to the result as text", data_.choice.keep);
    data_.declare(parser);
    declare_compute(parser, compute_, "the model's own");
    console_.declare(parser);
    parser.examples(
        "  tandem predict redshift.tandem new.csv --keep id,ra,dec -o redshifts.csv\n"
        "  tandem predict letters.tandem unseen.csv --probabilities | head");
  }

  void run() override {
    console_.check_table_output(output_, {model_path_, path_});
    const Model saved = Model::load(model_path_);
    const Table table = data_.read(path_, console_);
    const Table features = find_features(table, data_.choice, saved.features());
    const Model model = saved.to(compute_, table.rows());
    {
      defer_interrupts();
      PredictionWriter writer(output_, model, table, data_.choice.keep, probabilities_);
      ProgressBar bar(console_.wants_bar(output_));
      model.predict(features, writer, {.probabilities = probabilities_, .progress = bar.callback()});
      writer.commit();
    }

    Report report;
    report.add("rows", table.rows());
    report.add("device", to_string(model.device()));
    console_.print_beside_table(report);
  }

 private:
  std::filesystem::path model_path_;
  std::filesystem::path path_;
  std::filesystem::path output_ = "-";
  bool probabilities_ = false;
  DataOptions data_;
  ComputeOptions compute_;
  Console console_;
};

}  // namespace

std::unique_ptr<Command> predict_command() { return std::make_unique<PredictCommand>(); }

}  // namespace tandem::cli
