#pragma once

#include "core/random.h"
#include "model/preprocess/features.h"
#include "tandem/cluster/cluster.h"
#include "tandem/model/examples.h"

namespace tandem {

// This rank's rows of a training. The features may be on a GPU.
struct Dataset {
  Features features;
  Table targets;
  Cluster cluster = {};
  std::vector<double> weights = {};     // Empty, or one for each row.
  Matrix codes = {};                    // Empty, or what classes() gives, to spare it the work.
  std::optional<Table> gradients = {};  // As in TrainOptions.

  Index rows() const { return features.rows(); }
  Dataset select_rows(const std::vector<Index>& rows) const;
  Dataset slice(Index begin, Index end) const;
  Dataset with_features(const Table& other) const {
    return {Features(other), targets, cluster, weights, codes, gradients};
  }
  // The position in `labels` of each row's label, as a column of int32. Throws DataError for a label that is not there.
  Matrix classes(const std::vector<std::string>& labels) const;

  // The remaining methods are collective, and give every rank the same result for all ranks' rows.
  bool has_whole_weights() const;
  // The count of rows, in which a whole weight stands for that many.
  double effective_rows() const;
  // The rows of a stratified_sample().
  Examples sample(Index count) const;
};

// For each of this rank's rows, whether it is held out to validate. The rows are drawn at random, since files are often
// sorted by their target, and are the same however the ranks share them. Each class gives its share of the `fraction`,
// and keeps at least one row. `classes` run from 0 to `class_count` - 1, and a regression has one class.
std::vector<bool> rows_to_hold_out(std::span<const std::int32_t> classes, Index class_count, double fraction,
                                   std::uint64_t seed, const Cluster& cluster);

}  // namespace tandem
