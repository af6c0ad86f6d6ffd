#include <algorithm>

#include "core/fail.h"
#include "core/random.h"
#include "model/cases.h"
#include "model/labels.h"

namespace tandem {

std::vector<Score> cross_validate(const Examples& examples, Index folds, const TrainOptions& options) {
  check_examples(Features(examples.features), examples.targets);
  const std::vector<Index> usable = rows_to_use(examples, options.missing);
  if (folds < 2 || folds > std::ssize(usable)) {
    fail<OptionError>("the folds must number from 2 to the {} rows, not {}", usable.size(), folds);
  }
  TrainOptions for_fold = options;
  for_fold.checkpoint = for_fold.resume = std::filesystem::path();
  for_fold.callback = nullptr;

  // Dealing out a shuffle, sorted by label, gives each fold its share of every class.
  const Table targets = examples.targets.select_rows(usable);
  std::vector<Index> order = Random(for_fold.seed).permutation(targets.rows());
  const Coding coding = describe({Features(examples.features), targets}, for_fold);
  for_fold.task = takes_images(for_fold) ? for_fold.task.value_or(Task::classify) : coding.task;
  if (coding.task == Task::classify) {
    const std::vector<Index> codes = encode_labels(targets, coding.labels);
    std::ranges::stable_sort(order, {}, [&](Index row) { return codes[row]; });
  }
  if (for_fold.method == Method::net && !takes_images(for_fold)) {
    for_fold.categories_from = examples.features.select_rows(usable);
  }

  std::vector<Score> scores;
  for (Index fold = 0; fold < folds; ++fold) {
    std::vector<Index> kept;
    std::vector<Index> held;
    for (Index i = 0; i < std::ssize(order); ++i) (i % folds == fold ? held : kept).push_back(usable[order[i]]);
    std::ranges::sort(kept);
    if (options.row_weights) for_fold.row_weights = options.row_weights->select_rows(kept);
    const Training training =
        train({examples.features.select_rows(kept), examples.targets.select_rows(kept)}, for_fold);
    if (training.summary.stop_reason == StopReason::interrupted) fail<Interrupted>("interrupted in fold {}", fold);
    scores.push_back(
        training.model.evaluate({examples.features.select_rows(held), examples.targets.select_rows(held)}));
  }
  return scores;
}

}  // namespace tandem
