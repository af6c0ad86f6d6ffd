#include "model/train/diagnosis.h"

#include "model/preprocess/fitted.h"
#include "model/preprocess/labels.h"
#include "model/train/prepare.h"

namespace tandem {
namespace {

void add_feature_problems(const Table& features, const DataPlan& plan, Problems& problems) {
  GapPolicy gaps = training_gaps(plan, {});
  Encoding encoding;
  try {
    encoding = plan.start ? plan.start->encoding
                          : find_encoding(features, plan.categorical, plan.found_categories(), {}, problems);
  } catch (const DataError&) {  // Some line cannot be read, so only the first rows can say which columns are numbers.
    std::vector<Index> numeric;
    for (Index col = 0; const Tally& tally : tally_first_rows(features)) {
      if (!tally.holds_names()) numeric.push_back(col);
      ++col;
    }
    return find_number_problems(features.select_columns(numeric),
                                {plan.missing != Missing::refuse, gaps.missing_remedy}, problems);
  }
  if (plan.missing != Missing::refuse || (plan.start && plan.start->fills_gaps))
    gaps.fills = {0};  // Any will do, to allow gaps.
  find_feature_problems(features, encoding, gaps, problems);
}

void add_target_problems(const Table& targets, const DataPlan& plan, Problems& problems) {
  const bool drops = plan.missing != Missing::refuse;
  constexpr std::string_view remedy = "; to leave such rows out, pass --missing drop";
  const Task task = plan.start ? plan.start->task : choose_task(targets, plan, {});
  if (task == Task::regress) return find_number_problems(targets, {drops, remedy}, problems);
  if (drops || targets.cols() > 1) return;
  add_missing(targets, LabelMatch(targets, plan.start ? plan.start->labels : std::vector<std::string>()).missing,
              "label", remedy, problems);
}

// The rows that count, with the columns of the model to start from.
Examples rows_in_use(const Dataset& given, const DataPlan& plan) {
  Examples examples{given.features.table(), given.targets};
  if (plan.start) examples = match_examples(examples, *plan.start);
  if (!plan.row_weights || plan.row_weights->rows() != given.rows() || plan.row_weights->cols() != 1) return examples;
  const std::vector<double> weights = plan.row_weights->read_or_nan(0, given.rows()).to_vector<double>();
  std::vector<Index> rows;
  for (Index row = 0; row < given.rows(); ++row) {
    if (weights[row] != 0) rows.push_back(row);
  }
  return {examples.features.select_rows(rows), examples.targets.select_rows(rows)};
}

}  // namespace

void find_training_problems(const Dataset& given, const DataPlan& plan, Problems& problems) {
  if (given.features.is_on_gpu() || plan.images || given.rows() != given.targets.rows() || given.targets.cols() == 0)
    return;
  if (storage_of(given.features.table()).is_sparse) return;
  try {
    const Examples examples = rows_in_use(given, plan);
    add_feature_problems(examples.features, plan, problems);
    add_target_problems(examples.targets, plan, problems);
    if (plan.row_weights) find_number_problems(*plan.row_weights, {plan.missing != Missing::refuse}, problems);
  } catch (const DataError&) {  // What ended the training stops this too, and is reported as it is.
    return;
  }
}

}  // namespace tandem
