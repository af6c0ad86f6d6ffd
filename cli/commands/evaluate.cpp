#include <algorithm>

#include "commands.h"
#include "input.h"
#include "output/progress_bar.h"
#include "output/scores.h"
#include "output/summaries.h"
#include "process/ranks.h"
#include "tandem/io/internal/choose.h"
#include "tandem/io/internal/share.h"
#include "tandem/model/internal/model.h"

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

class EvaluateCommand final : public Command {
 public:
  void declare(Parser& parser) override {
    runs_on_all_ranks = true;
    parser.argument("MODEL", "A model that `tandem train` saved, or one of Encog's networks", model_path_);
    parser.argument("DATA", "Rows with known answers (FILE[:VARIABLE], or - for standard input)", path_);
    parser.option("--labels FILE", "A file with the answer for each row", labels_);
    parser.option("--target COLUMNS", "The answers' columns (default: as in training)", data_.choice.target);
    parser.flag("--importance", "Rank features by the score's fall when each is shuffled", wants_importances_);
    parser.option("--seed N", "The seed of the shuffles of --importance (default: 0)", seed_);
    parser.option("--missing NAME",
                  "Missing values: refuse, drop the row, or fill with the mean (default: as in training)", missing_,
                  parse_missing);
    data_.declare(parser);
    declare_compute(parser, compute, "the model's own");
    declare_reports(parser, reports);
    parser.examples(
        "  tandem evaluate redshift.tandem unseen.csv\n"
        "  tandem evaluate clothes.tandem test-images.gz --labels test-labels.gz --json");
  }

  void run(Context& context) override {
    if (!labels_.empty() && !data_.choice.target.empty()) throw OptionError("give either --target or --labels");
    if (!wants_importances_ && seed_ != 0) throw OptionError("--seed is for the shuffles of --importance");
    if (wants_importances_) require_one_rank(context.ranks, "--importance");
    context.start("Evaluating on " + short_name(path_), {}, {model_path_, path_, labels_});
    Model saved = load_model(path_for_rank(model_path_, context.ranks), Angles::degrees);
    if (data_.given.has("--missing") && missing_ != Missing::drop) saved = saved.with_missing(missing_);
    const Table table =
        resized_with_note(read_first_table(path_, data_, context).own(), saved.features(), context.console);
    data_.check_text_options({table}, !labels_.empty());
    const Table features = find_features(table, data_.choice, saved.features());
    const std::optional<Table> named = read_targets(table, labels_, data_.choice, data_.text, context.ranks);
    const Table targets = named ? *named : find_targets(table, saved.features(), saved.targets(), "--labels");
    const Examples all{features, targets.with_missing_values(saved.targets().missing_values)};
    const Examples examples = without_missing(all, missing_, context.ranks);
    const Model model = model_for(saved, data_, table, features).to(compute, examples.features.rows());

    Report report;
    add_score(report, "", "rows", model.evaluate(examples, ProgressBar(context.console).callback(), context.ranks));
    if (wants_importances_) {
      ProgressBar bar(context.console);
      add_ranking(report, model, model.importances(examples, {.seed = seed_, .progress = bar.callback()}));
    }
    if (missing_ != Missing::refuse)
      report.add("dropped_rows", context.ranks.sum(all.features.rows() - examples.features.rows()));
    report.add("dtype", to_string(model.dtype()));
    add_placement(report, model.device(), context.ranks);
    context.console.print(report);
    if (Page* page = context.page()) page->add_predictions(model, examples);
    context.finish(report);
  }

 private:
  std::filesystem::path model_path_, path_, labels_;
  bool wants_importances_ = false;
  std::uint64_t seed_ = 0;
  Missing missing_ = Missing::refuse;
  DataOptions data_;
};

}  // namespace

std::unique_ptr<Command> evaluate_command() { return std::make_unique<EvaluateCommand>(); }

}  // namespace tandem::cli
