#include "commands/commands.h"
#include "input/model_columns.h"
#include "output/progress_bar.h"
#include "output/recording.h"
#include "tandem/io/internal/choose.h"
#include "tandem/io/internal/share.h"
#include "tandem/model/internal/places.h"

namespace tandem::cli {
namespace {

void add_ranking(Report& report, const Model& model, const std::vector<Importance>& ranking) {
  const std::vector<std::string> names = column_names(model.features());
  std::vector<Report::Fields> rows;
  rows.reserve(ranking.size());
  for (const auto& [feature, mean, deviation] : ranking) {
    rows.push_back({{"feature", names[feature]}, {"importance", mean}, {"deviation", deviation}});
  }
  report.add_table("importances", std::move(rows));
}

// A model that fills missing values would not object to them itself.
void require_complete(const Examples& examples) {
  const std::vector<ColumnSummary> columns = examples.features.summarize();
  const auto gappy = std::ranges::find_if(columns, [](const ColumnSummary& column) { return column.missing > 0; });
  if (gappy == columns.end()) return;
  throw DataError(examples.features.source() + ": column " +
                  column_names(column_keys(examples.features))[gappy - columns.begin()] +
                  " has missing values; pass --missing drop or --missing fill");
}

class EvaluateCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    parser.argument("MODEL", "What `tandem train` saved, or one of Encog's networks", model_path_);
    parser.argument("DATA", "Rows with known answers (FILE[:VARIABLE], or - for standard input)", path_);
    parser.option("--labels", "FILE", "A file with the answer for each row", labels_);
    parser.option("--target", "COLUMNS", "Instead, the answers' columns (default: as in training)",
                  data_.choice.target);
    parser.flag("--importance", "Rank the features by how far the score falls when each is shuffled", weighs_features_);
    parser.option("--seed", "N", "For those shuffles (default: 0)", seed_);
    parser.option("--missing", "NAME", "refuse, drop the rows, or fill if the model does (default: as the model does)",
                  missing_, parse_missing);
    data_.declare(parser);
    declare_compute(parser, compute_, "the model's own");
    recording_.declare(parser);
    console_.declare(parser);
    parser.examples(
        "  tandem evaluate redshift.tandem unseen.csv\n"
        "  tandem evaluate clothes.tandem test-images.gz --labels test-labels.gz --json");
  }

  bool is_shared() const override { return true; }

  void run() override {
    compute_.cluster = ranks();
    if (!labels_.empty() && !data_.choice.target.empty()) throw OptionError("give either --target or --labels");
    if (!weighs_features_ && seed_ != 0) throw OptionError("--seed is for the shuffles of --importance");
    require_one_rank(weighs_features_, "--importance");
    recording_.start("Evaluating on " + short_name(path_), {}, {model_path_, path_, labels_});
    const Model saved = load_model(path_for_rank(model_path_, ranks()), Angles::degrees);
    const Table table = resized_with_note(data_.read(path_, console_).own(), saved.features(), console_);
    data_.check_text_options({table}, !labels_.empty());
    const Examples all =
        find_examples(table, data_.choice, saved.features(), saved.targets(), labels_, "--labels", data_.text);
    const Examples examples = without_missing(all, missing_, ranks());
    if (missing_ == Missing::refuse && data_.given.has("--missing")) require_complete(all);
    const Model model = model_for(saved, data_, table).to(compute_, examples.features.rows());

    Report report;
    {
      ProgressBar bar(console_.wants_bar());
      add_score(report, "", model.evaluate(examples, bar.callback(), ranks()));
      if (weighs_features_)
        add_ranking(report, model, model.importances(examples, {.seed = seed_, .progress = bar.callback()}));
    }
    if (missing_ != Missing::refuse)
      report.add("dropped_rows", ranks().sum(all.features.rows() - examples.features.rows()));
    report.add("dtype", to_string(model.dtype()));
    add_placement(report, model.device());
    console_.print(report);
    if (Page* page = recording_.page()) page->add_predictions(model, examples);
    recording_.finish(report);
  }

 private:
  std::filesystem::path model_path_;
  std::filesystem::path path_;
  std::filesystem::path labels_;
  bool weighs_features_ = false;
  std::uint64_t seed_ = 0;
  Missing missing_ = Missing::refuse;
  DataOptions data_;
  ComputeOptions compute_;
  Recording recording_;
  Console console_;
};

}  // namespace

std::unique_ptr<Command> evaluate_command() { return std::make_unique<EvaluateCommand>(); }

}  // namespace tandem::cli
