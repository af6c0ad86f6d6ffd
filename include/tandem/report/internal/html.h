#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tandem/core/profile.h"
#include "tandem/model/train.h"
#include "tandem/report/compare.h"
#include "tandem/report/internal/bench.h"

namespace tandem {

class TableClusters;

// A summary of one value for each row, in bounded memory: a uniform sample, and the most unusual rows.
class Distribution {
 public:
  struct Entry {
    Index row;
    double value;
  };

  explicit Distribution(bool are_low_values_unusual = false) : sign_(are_low_values_unusual ? -1 : 1) {}

  // Adds the next row's value. A value that is not finite can be unusual, but is not sampled.
  void add(double value);

  Index rows() const { return rows_; }
  Index finite_rows() const { return finite_rows_; }
  const std::vector<double>& sample() const { return sample_; }   // Up to 100,000 values.
  const std::vector<Entry>& unusual() const { return unusual_; }  // Up to 20 rows, the most unusual first.

 private:
  double sign_;
  Index rows_ = 0, finite_rows_ = 0;
  std::vector<double> sample_;
  std::vector<Entry> unusual_;
};

// One HTML page that needs no other file and runs no script. Each add_ function appends a part, and escapes its text.
class Page {
 public:
  using Facts = std::vector<std::pair<std::string, std::string>>;

  explicit Page(std::string title) : title_(std::move(title)) {}

  void add_heading(std::string_view text);
  void add_paragraph(std::string_view text);
  void add_verdict(bool is_good, std::string_view text);
  void add_code(std::string_view text);
  void add_facts(const Facts& facts);
  // The first row has the headings. Rows after the thousandth are left out, with a note.
  void add_table(const std::vector<std::vector<std::string>>& cells);

  // The verdict on a default training, and the charts of add_predictions() for its held-out rows. Like the next two,
  // it brings its own heading, and adds nothing for a training that has nothing to show.
  void add_held_out(const Training& training);
  void add_candidates(const Training& training);
  // Charts of the losses and of the solver's own figures, by iteration.
  void add_traces(const Training& training);
  // A regressor's predictions and residuals, or a classifier's ROC curves, calibration and confusion matrix, from up
  // to 50,000 of the rows.
  void add_predictions(const Model& model, const Examples& examples);
  void add_distribution(std::string_view what, const Distribution& distribution);
  // A map of a sample of the rows, the clusters' sizes and, for DBSCAN, the curve of k-th distances.
  void add_clusters(const TableClusters& clusters, Index dropped_rows, bool is_sky, const ProgressCallback& progress);
  void add_comparison(const TrainingComparison& comparison);
  void add_benchmark(const std::vector<BenchmarkResult>& results);
  void add_profile(const Profile& profile);

  std::string html() const;

 private:
  std::string title_, body_;
};

}  // namespace tandem
