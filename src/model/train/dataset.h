#pragma once

#include "distributed/collectives.h"
#include "model/preprocess/features.h"
#include "tandem/model/examples.h"

namespace tandem {

// Totals over the rows of all ranks, each of which holds some. Every rank makes the same calls in the same order, and
// gets the same totals. With one process, they are that process's own values.
class GlobalStatistics {
 public:
  GlobalStatistics() = default;
  explicit GlobalStatistics(Cluster cluster) : cluster_(std::move(cluster)) {}

  Index sum(Index own) const { return cluster_.sum(own); }
  double sum(double own) const { return all_reduce_sum(cluster_, {own})[0]; }
  std::vector<double> sum(const std::vector<double>& own) const { return all_reduce_sum(cluster_, own); }
  bool any(bool own) const { return is_true_anywhere(cluster_, own); }

  // Where this rank's rows start among all the rows, which are numbered in the order of the ranks.
  struct Position {
    Index first = 0, total = 0;
  };
  Position position(Index own_rows) const { return positions({own_rows})[0]; }
  // A position within each of several groups of rows, such as classes.
  std::vector<Position> positions(const std::vector<Index>& own_rows) const;

  // For the collective functions of the layers below.
  const Cluster& cluster() const { return cluster_; }

 private:
  Cluster cluster_;
};

// This rank's rows of a training. The features may be on a GPU.
struct Dataset {
  Features features;
  Table targets;
  GlobalStatistics global;
  std::vector<double> weights = {};  // Empty, or one for each row.

  Index rows() const { return features.rows(); }
  Dataset select_rows(const std::vector<Index>& rows) const;
  Dataset slice(Index begin, Index end) const;
  Dataset with_features(const Table& other) const { return {Features(other), targets, global, weights}; }
  // The position in `labels` of each row's label. Throws DataError for a label that is not there.
  std::vector<Index> classes(const std::vector<std::string>& labels) const;

  // The remaining methods are over all ranks.
  Index total_rows() const { return global.sum(rows()); }
  bool has_whole_weights() const;
  // The count of rows, in which a whole weight stands for that many.
  double effective_rows() const;
  // At most `count` rows, spread evenly. Every rank gets the whole sample.
  Examples sample(Index count) const;
};

}  // namespace tandem
