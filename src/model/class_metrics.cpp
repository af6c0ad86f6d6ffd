#include "model/class_metrics.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>
#include <utility>

#include "core/threads.h"
#include "distributed/collectives.h"

namespace tandem {
namespace {

using ByLabel = std::vector<std::vector<double>>;

std::vector<Index> counts_of_all_ranks(const Cluster& cluster, const std::vector<Index>& own) {
  std::vector<Index> sums(own.size());
  for (const std::vector<Index>& counts : all_gather(cluster, own))
    std::ranges::transform(counts, sums, sums.begin(), std::plus());
  return sums;
}

// A sum of -log(probability) in fixed point, which is the same in any order.
class LogLossSum {
 public:
  // As in scikit-learn, a probability is kept an epsilon away from 0 and 1.
  void add(double probability) {
    units_ += static_cast<__uint128_t>(-std::log(std::clamp(probability, DBL_EPSILON, 1 - DBL_EPSILON)) / unit);
  }

  double total(const Cluster& cluster) const {
    __uint128_t all = 0;
    for (const LogLossSum& sum : all_gather(cluster, *this)) all += sum.units_;
    return static_cast<double>(all) * unit;
  }

 private:
  static constexpr double unit = 0x1p-80;  // This leaves room for 2^42 terms.

  __uint128_t units_ = 0;
};

// The areas under the ROC curves, by Mann and Whitney's count of the pairs in which a row with the label has a greater
// probability of it than a row without. A pair that is in order counts 2, and a tie 1.
class RocAreas {
 public:
  // The labels before `first_label` are passed over.
  RocAreas(Index labels, Index first_label)
      : first_label_(first_label), positives_(labels), waiting_(labels), points_(labels), ranked_(labels) {}

  // Every row is added to the positives. Once those are settled, every row is ranked among them.
  void add_positive(Index label, double probability) {
    if (label >= first_label_) positives_[label].push_back(probability);
  }

  void settle_positives(const Cluster& cluster) {
    if (cluster.size() > 1) {
      const std::vector<ByLabel> all = all_gather(cluster, std::exchange(positives_, ByLabel(positives_.size())));
      for (const ByLabel& own : all) {
        for (std::size_t label = 0; label < own.size(); ++label)
          positives_[label].insert(positives_[label].end(), own[label].begin(), own[label].end());
      }
    }
    parallel_for(std::ssize(positives_), [&](Index label) { std::ranges::sort(positives_[label]); });
  }

  // Keeps a row's probabilities for rank_waiting(). Zeros are left to be counted all at once.
  void add_waiting(const ClassifiedRow& row) {
    for (std::size_t i = 0; i < row.labels.size(); ++i) {
      if (row.labels[i] < first_label_ || row.probabilities[i] == 0) continue;
      waiting_[row.labels[i]].push_back(row.probabilities[i]);
      ++waiting_count_;
    }
  }

  Index waiting_count() const { return waiting_count_; }

  void drop_waiting() {
    waiting_ = ByLabel(waiting_.size());
    waiting_count_ = 0;
  }

  void rank_waiting() {
    parallel_for(std::ssize(waiting_), [&](Index label) {
      std::vector<double>& own = waiting_[label];
      std::vector<Index> points(ceil_div(std::ssize(own), per_task));
      parallel_blocks(std::ssize(own), per_task, [&](Index begin, Index end) {
        // Among more positives than the cache holds, searches are faster in order.
        if (std::ssize(positives_[label]) > per_task) std::sort(own.begin() + begin, own.begin() + end);
        Index sum = 0;
        for (Index at = begin; at < end; ++at) sum += points_against(label, own[at]);
        points[begin / per_task] = sum;
      });
      points_[label] += std::reduce(points.begin(), points.end());
      ranked_[label] += std::ssize(own);
    });
    drop_waiting();
  }

  // The mean over the labels that some of all ranks' `rows` have and others lack.
  std::optional<double> mean_area(Index rows, const Cluster& cluster) const {
    const std::vector<Index> points = counts_of_all_ranks(cluster, points_);
    const std::vector<Index> ranked = counts_of_all_ranks(cluster, ranked_);
    double sum = 0;
    Index areas = 0;
    for (Index label = first_label_; label < std::ssize(positives_); ++label) {
      const Index count = std::ssize(positives_[label]);
      if (count == 0 || count == rows) continue;
      // The positives were ranked among themselves too, which gave count^2 points.
      const Index won = points[label] + (rows - ranked[label]) * points_against(label, 0) - count * count;
      sum += static_cast<double>(won) / static_cast<double>(2 * count * (rows - count));
      ++areas;
    }
    return areas == 0 ? std::nullopt : std::optional(sum / static_cast<double>(areas));
  }

 private:
  static constexpr Index per_task = 1 << 16;

  Index points_against(Index label, double probability) const {
    const std::vector<double>& positives = positives_[label];
    const auto [first_tie, first_greater] = std::equal_range(positives.begin(), positives.end(), probability);
    return (positives.end() - first_tie) + (positives.end() - first_greater);
  }

  Index first_label_;
  ByLabel positives_;  // The probability of each label in the rows that have it.
  ByLabel waiting_;
  Index waiting_count_ = 0;
  std::vector<Index> points_, ranked_;
};

// All that one visit of the rows settles.
struct ClassTally {
  void add(const ClassifiedRow& row, bool is_multilabel) {
    ++rows;
    for (const Index label : row.truth) hits[label] += std::ranges::binary_search(row.predicted, label) ? 1 : 0;
    right += std::ranges::equal(row.truth, row.predicted) && (is_multilabel || !row.truth.empty()) ? 1 : 0;
    if (is_multilabel) {
      for (Index label = 0; const double probability : row.probabilities)
        loss.add(std::ranges::binary_search(row.truth, label++) ? probability : 1 - probability);
      return;
    }
    unknown += row.truth.empty() ? 1 : 0;
    unanswered += row.predicted.empty() ? 1 : 0;
    loss.add(row.truth.empty() ? 0 : row.probability_of(row.truth[0]));
  }

  std::vector<Index> hits;  // For each label, the rows that have it and were given it.
  Index rows = 0, right = 0, unknown = 0, unanswered = 0;
  LogLossSum loss = {};
};

std::vector<Recall> recalls_of(const ClassifiedRows& rows, const std::vector<Index>& own_hits, const Cluster& cluster) {
  const std::vector<Index> frequencies = counts_of_all_ranks(cluster, rows.frequencies);
  const std::vector<Index> hits = counts_of_all_ranks(cluster, own_hits);
  std::vector<Recall> recalls;
  for (std::size_t label = 0; label < hits.size(); ++label) {
    if (frequencies[label] == 0) continue;
    recalls.push_back({rows.names[label], frequencies[label],
                       static_cast<double>(hits[label]) / static_cast<double>(frequencies[label])});
  }
  return recalls;
}

}  // namespace

Score score_classes(const ClassifiedRows& rows, const Cluster& cluster, Index most_kept) {
  const Index labels = std::ssize(rows.names);
  ClassTally tally{std::vector<Index>(labels)};
  // Two labels that exclude each other have one curve.
  RocAreas areas(labels, labels == 2 && !rows.is_multilabel ? 1 : 0);
  const auto is_full = [&] { return areas.waiting_count() > most_kept + 4 * tally.rows; };
  bool keeps_all = true;
  rows.for_each([&](const ClassifiedRow& row) {
    tally.add(row, rows.is_multilabel);
    for (const Index label : row.truth) areas.add_positive(label, row.probability_of(label));
    if (keeps_all) areas.add_waiting(row);
    keeps_all = keeps_all && !is_full();
  });
  areas.settle_positives(cluster);
  if (is_true_anywhere(cluster, !keeps_all)) {
    areas.drop_waiting();
    rows.for_each([&](const ClassifiedRow& row) {
      areas.add_waiting(row);
      if (is_full()) areas.rank_waiting();
    });
  }
  areas.rank_waiting();

  const Index count = cluster.sum(tally.rows);
  return {.rows = count,
          .rows_without_neighbors = cluster.sum(tally.unanswered),
          .accuracy = static_cast<double>(cluster.sum(tally.right)) / static_cast<double>(count),
          .log_loss = tally.loss.total(cluster) / static_cast<double>(count),
          .auc = areas.mean_area(count, cluster),
          .recalls = recalls_of(rows, tally.hits, cluster),
          .unknown_labels = cluster.sum(tally.unknown)};
}

}  // namespace tandem
