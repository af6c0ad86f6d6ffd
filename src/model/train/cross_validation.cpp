#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/random.h"
#include "distributed/collectives.h"
#include "distributed/workers.h"
#include "model/preprocess/examples.h"
#include "model/preprocess/labels.h"
#include "model/train/auto_policy.h"
#include "model/train/driver.h"
#include "model/train/gradients.h"
#include "model/train/planner.h"
#include "tandem/io/internal/table.h"
#include "tandem/model/train.h"

namespace tandem {
namespace {

class Folds {
 public:
  Folds(const Examples& examples, Index count, const TrainOptions& options) : examples_(examples), options_(options) {
    const Cluster& cluster = options.compute.cluster;
    if (!options.checkpoint.empty() || !options.resume.empty() || options.callback) {
      fail<OptionError>("checkpoints and a callback follow one training, so cross-validation takes neither");
    }
    if (options.method == Method::knn) options_.seed = 0;  // The seed only draws the folds.
    const DataPlan plan = plan_data(options_);
    check_examples(Features(examples.features), examples.targets, cluster);
    if (options.method == Method::net && !options.start) require_dense_enough_to_train(examples.features, cluster);
    if (options.gradients)
      options_.gradients = checked_gradients(*options.gradients, {Features(examples.features), examples.targets});
    usable_ = rows_to_use(examples, options.missing, cluster);
    const std::vector<Index> starts = rank_offsets(cluster, std::ssize(usable_));
    const Index rows = starts.back();
    if (count < 2 || count > rows) {
      fail<OptionError>("the folds must number from 2 to the {} rows, not {}", rows, count);
    }

    // Dealing out a shuffle, sorted by label, gives each fold its share of every class.
    const Table targets = examples.targets.select_rows(usable_);
    std::vector<Index> order = Random(options.seed).permutation(rows);
    const Preprocessor preprocessor = describe({Features(examples.features), targets, cluster}, plan);
    options_.task = preprocessor.task;
    if (preprocessor.has_classes()) {
      const std::vector<Index> codes = all_gather_lists(cluster, encode_labels(targets, preprocessor.labels));
      std::ranges::stable_sort(order, {}, [&](Index row) { return codes[row]; });
    }
    // The rows that a fold trains on may lack a rare label or category.
    if (options_.method == Method::net && !options_.start) {
      if (preprocessor.has_classes() && !options_.labels_from) options_.labels_from = targets;
      if (!plan.images && !options_.categories_from) options_.categories_from = examples.features.select_rows(usable_);
    }
    summaries_.resize(count);
    held_.resize(count);
    for (Index i = 0; i < std::ssize(order); ++i) {
      const Index own = order[i] - starts[cluster.rank()];
      if (own >= 0 && own < std::ssize(usable_)) held_[i % count].push_back(usable_[own]);
    }
  }

  Score score(Index fold, const std::string& device, const ProgressCallback& progress) {
    std::vector<Index> held = held_[fold];
    std::ranges::sort(held);
    std::vector<Index> kept;
    std::ranges::set_difference(usable_, held, std::back_inserter(kept));

    TrainOptions options = options_;
    options.compute.device = device;
    options.progress = progress;
    if (options.row_weights) options.row_weights = options.row_weights->select_rows(kept);
    if (options.gradients) options.gradients = options.gradients->select_rows(kept);
    const Examples rows = select(kept);
    const Training training = options.method == Method::knn
                                  ? train(rows, options)
                                  : train_network(Features(rows.features), rows.targets, options);
    if (training.summary.stop_reason == StopReason::interrupted) fail<Interrupted>("interrupted in fold {}", fold);
    summaries_[fold] = training.summary;
    // A knn model has only the categories of its own rows.
    const Model model = options.method == Method::knn ? training.model.with_missing(Missing::fill) : training.model;
    return model.evaluate(select(held_[fold]), {}, options.compute.cluster);
  }

  // Gives at most one warning, for the fold that ended worst.
  void warn_of_unfinished() const {
    const auto worst = std::ranges::max_element(summaries_, {}, &Summary::verdict);
    Summary summary = *worst;
    summary.complaint = fmt::format("in fold {}, {}", worst - summaries_.begin(), summary.complaint);
    warn_if_unfinished(summary, options_);
  }

 private:
  Examples select(const std::vector<Index>& rows) const {
    return {examples_.features.select_rows(rows), examples_.targets.select_rows(rows)};
  }

  const Examples& examples_;
  TrainOptions options_;  // Those of every fold.
  std::vector<Index> usable_;
  std::vector<std::vector<Index>> held_;  // The rows of each fold.
  std::vector<Summary> summaries_;
};

// Reports all that the folds do as one phase, in thousandths of a fold.
std::vector<Score> score_in_turn(Folds& parts, Index folds, const TrainOptions& options) {
  constexpr Index steps = 1000;
  std::vector<Score> scores(folds);
  for (Index fold = 0; fold < folds; ++fold) {
    Index done = fold * steps;
    const ProgressCallback progress = [&](const Progress& now) {
      if (now.phase == "training" && now.total > 0)
        done = fold * steps + std::llround(steps * static_cast<double>(now.done) / static_cast<double>(now.total));
      return options.progress({"cross-validating", done, folds * steps, now.loss});
    };
    scores[fold] = parts.score(fold, options.compute.device, options.progress ? progress : nullptr);
  }
  return scores;
}

}  // namespace

std::vector<Score> cross_validate(const Examples& examples, Index folds, const TrainOptions& options) {
  const ComputeOptions& compute = options.compute;
  return together(compute.cluster, [&] {
    Examples loaded = examples;
    if (!trains_on_images(options)) load_together({&loaded.features, &loaded.targets});
    Folds parts(loaded, folds, options);
    std::vector<Score> scores(folds);
    if (compute.cluster.size() > 1 || compute.device.find(',') == std::string::npos) {
      scores = score_in_turn(parts, folds, options);
    } else {
      const std::vector<Device> devices = Device(compute.device).members();
      share_jobs(std::ssize(devices), folds, "cross-validating", options.progress,
                 [&](Index device, Index fold, const ProgressCallback& progress) {
                   scores[fold] = parts.score(fold, to_string(devices[device]), progress);
                 });
      if (std::ranges::count(scores, 0, &Score::rows) > 0) fail<Interrupted>("interrupted between folds");
    }
    parts.warn_of_unfinished();
    return scores;
  });
}

}  // namespace tandem
