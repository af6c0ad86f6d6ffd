#include <algorithm>

#include "cluster/collectives.h"
#include "cluster/workers.h"
#include "core/fail.h"
#include "core/random.h"
#include "model/cases.h"
#include "model/labels.h"

namespace tandem {
namespace {

class Folds {
 public:
  Folds(const Examples& examples, Index count, const TrainOptions& options) : examples_(examples), options_(options) {
    const Cluster& cluster = options.compute.cluster;
    check_examples(Features(examples.features), examples.targets, cluster);
    usable_ = rows_to_use(examples, options.missing, cluster);
    const std::vector<Index> starts = starts_of(cluster, std::ssize(usable_));
    if (count < 2 || count > starts.back()) {
      fail<OptionError>("the folds must number from 2 to the {} rows, not {}", starts.back(), count);
    }
    options_.checkpoint = options_.resume = std::filesystem::path();
    options_.callback = nullptr;

    // Dealing out a shuffle, sorted by label, gives each fold its share of every class.
    const Table targets = examples.targets.select_rows(usable_);
    std::vector<Index> order = Random(options.seed).permutation(starts.back());
    if (takes_images(options_)) options_.task = options_.task.value_or(Task::classify);
    const Coding coding = describe({Features(examples.features), targets}, options_);
    options_.task = coding.task;
    if (coding.task == Task::classify) {
      const std::vector<Index> codes = gather_lists(cluster, encode_labels(targets, coding.labels));
      std::ranges::stable_sort(order, {}, [&](Index row) { return codes[row]; });
    }
    if (options_.method == Method::net && !takes_images(options_)) {
      options_.categories_from = examples.features.select_rows(usable_);
    }
    held_.resize(count);
    for (Index i = 0; i < std::ssize(order); ++i) {
      const Index own = order[i] - starts[cluster.rank()];
      if (own >= 0 && own < std::ssize(usable_)) held_[i % count].push_back(usable_[own]);
    }
  }

  Score score(Index fold, const std::string& device, const ProgressCallback& progress) const {
    std::vector<Index> held = held_[fold];
    std::ranges::sort(held);
    std::vector<Index> kept;
    std::ranges::set_difference(usable_, held, std::back_inserter(kept));

    TrainOptions options = options_;
    options.compute.device = device;
    options.progress = progress;
    if (options.row_weights) options.row_weights = options.row_weights->select_rows(kept);
    const Training training = train(select(kept), options);
    if (training.summary.stop_reason == StopReason::interrupted) fail<Interrupted>("interrupted in fold {}", fold);
    return training.model.evaluate_among(options.compute.cluster, select(held_[fold]));
  }

 private:
  Examples select(const std::vector<Index>& rows) const {
    return {examples_.features.select_rows(rows), examples_.targets.select_rows(rows)};
  }

  const Examples& examples_;
  TrainOptions options_;
  std::vector<Index> usable_;
  std::vector<std::vector<Index>> held_;  // For each fold.
};

}  // namespace

std::vector<Score> cross_validate(const Examples& examples, Index folds, const TrainOptions& options) {
  const ComputeOptions& compute = options.compute;
  return together(compute.cluster, [&] {
    const Folds parts(examples, folds, options);
    std::vector<Score> scores(folds);
    if (compute.cluster.size() > 1 || compute.device.find(',') == std::string::npos) {
      for (Index fold = 0; fold < folds; ++fold) scores[fold] = parts.score(fold, compute.device, options.progress);
      return scores;
    }
    const std::vector<Device> devices = Device(compute.device).members();
    share_jobs(std::ssize(devices), folds, "cross-validating", options.progress,
               [&](Index device, Index fold, const ProgressCallback& goes_on) {
                 scores[fold] = parts.score(fold, to_string(devices[device]), goes_on);
               });
    if (std::ranges::count(scores, 0, &Score::rows) > 0) fail<Interrupted>("interrupted between folds");
    return scores;
  });
}

}  // namespace tandem
