#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tandem/core/profile.h"
#include "tandem/model/train.h"
#include "tandem/report/compare.h"
#include "tandem/report/internal/benchmark.h"

namespace tandem {

// How some numbers are spread, and which are the most unusual, in bounded memory.
class Spread {
 public:
  struct Entry {
    Index row;
    double value;
  };

  explicit Spread(bool are_low_values_unusual = false) : sign_(are_low_values_unusual ? -1 : 1) {}

  // For the next row. A value that is not finite can be unusual, but is not sampled.
  void add(double value);

  Index rows() const { return rows_; }
  Index finite_rows() const { return finite_rows_; }
  const std::vector<double>& sample() const { return sample_; }   // Uniform, of up to 100,000.
  const std::vector<Entry>& unusual() const { return unusual_; }  // Up to 20, the most unusual first.

 private:
  double sign_;
  Index rows_ = 0, finite_rows_ = 0;
  std::vector<double> sample_;
  std::vector<Entry> unusual_;
};

// One HTML page that needs no other file and runs no script. Each call adds to its end, and takes plain text.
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

  // The curves of the losses, and of the solver's own figures.
  void add_training(const Training& training);
  // Predicted against true, or a confusion matrix, from up to 50,000 of the rows.
  void add_predictions(const Model& model, const Examples& examples);
  void add_spread(std::string_view what, const Spread& spread);
  void add_comparison(const TrainingComparison& comparison);
  void add_benchmark(const std::vector<BenchmarkResult>& results);
  void add_profile(const Profile& profile);

  std::string html() const;

 private:
  std::string title_, body_;
};

}  // namespace tandem
