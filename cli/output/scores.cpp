#include "output/scores.h"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <map>

#include "output/summaries.h"
#include "tandem/core/internal/warning.h"
#include "tandem/report/internal/verdict.h"

namespace tandem::cli {
namespace {

struct Measure {
  const char* key;
  std::optional<double> Score::* value;
};

constexpr std::array<Measure, 5> measures = {{{"accuracy", &Score::accuracy},
                                              {"log_loss", &Score::log_loss},
                                              {"auc", &Score::auc},
                                              {"r2", &Score::r2},
                                              {"rmse", &Score::rmse}}};

Report::Value value_or_nothing(const std::optional<double>& value) {
  return value ? Report::Value(*value) : Report::Value();
}

// A classifier's score always has the key of the AUC, even if its rows give none.
bool is_reported(const Measure& measure, const Score& score) {
  return (score.*measure.value).has_value() || (measure.value == &Score::auc && score.accuracy);
}

void add_recalls(Report& report, const std::string& prefix, const std::string& rows,
                 const std::vector<Recall>& recalls) {
  constexpr std::size_t most_shown = 30;
  std::vector<Report::Fields> table;
  table.reserve(recalls.size());
  for (const Recall& own : recalls) table.push_back({{"label", own.label}, {"rows", own.rows}, {"recall", own.recall}});
  report.add_table(prefix + "recalls", std::move(table), "Recall by class, on the " + rows, most_shown);
}

// The recalls of all folds' rows together, in the order of `labels`.
std::vector<Recall> pooled_recalls(const std::vector<Score>& scores, const std::vector<std::string>& labels) {
  std::map<std::string, std::pair<Index, double>> rows_and_hits;
  for (const Score& score : scores) {
    for (const auto& [label, rows, recall] : score.recalls) {
      rows_and_hits[label].first += rows;
      rows_and_hits[label].second += std::round(recall * static_cast<double>(rows));
    }
  }
  std::vector<Recall> pooled;
  for (const std::string& label : labels) {
    const auto [rows, hits] = rows_and_hits[label];
    if (rows > 0) pooled.push_back({label, rows, hits / static_cast<double>(rows)});
  }
  return pooled;
}

// A precise model's errors have long tails, so they must differ by more.
bool is_far_worse(const Score& test, double held_out) {
  if (test.rows < 30) return false;
  if (!test.r2) return test.log_loss > 1.5 * held_out + 0.1;
  const double squares = 1 - *test.r2, expected = 1 - held_out;
  return squares > std::min(3 * expected + 0.05, 100 * expected + 1e-12);
}

}  // namespace

void add_score(Report& report, const std::string& prefix, const std::string& rows, const Score& score) {
  report.add(prefix + "rows", score.rows);
  if (score.rows_without_neighbors > 0) report.add(prefix + "rows_without_neighbors", score.rows_without_neighbors);
  if (score.unknown_labels > 0) report.add(prefix + "unknown_labels", score.unknown_labels);
  for (const Measure& measure : measures) {
    if (is_reported(measure, score)) report.add(prefix + measure.key, value_or_nothing(score.*measure.value));
  }
  if (score.accuracy) add_recalls(report, prefix, rows, score.recalls);
}

void warn_if_test_belies_verdict(const Score& test, const Training& training) {
  const std::optional<HeldOutScore>& held_out = training.model.held_out();
  if (!held_out || !training.held_out_rows || !training.held_out_rows->beats_constant) return;
  const bool beats_constant = test.r2 ? *test.r2 > 0 : test.log_loss < held_out->constant;
  if (beats_constant && !is_far_worse(test, held_out->score)) return;
  warn({Warning::Kind::data,
        fmt::format("on the test rows the model is {}, with {} {:.3g}; they are unlike the held-out rows",
                    beats_constant ? "far worse than its verdict says" : "no better than a constant",
                    test.r2 ? "R squared" : "log loss", test.r2.value_or(test.log_loss.value_or(0)))});
}

void add_folds(Report& report, const std::vector<Score>& scores, const Model& model) {
  std::vector<Report::Fields> rows;
  Index without_neighbors = 0;
  Index unknown_labels = 0;
  for (const Score& score : scores) {
    without_neighbors += score.rows_without_neighbors;
    unknown_labels += score.unknown_labels;
    rows.push_back({{"fold", std::ssize(rows)}, {"rows", score.rows}});
  }
  for (const Measure& measure : measures) {
    if (!is_reported(measure, scores.front())) continue;
    double sum = 0;
    double count = 0;
    for (std::size_t fold = 0; fold < scores.size(); ++fold) {
      const std::optional<double>& value = scores[fold].*measure.value;
      rows[fold].emplace_back(measure.key, value_or_nothing(value));
      sum += value.value_or(0);
      count += value ? 1 : 0;
    }
    report.add(std::string("folds_") + measure.key, count > 0 ? Report::Value(sum / count) : Report::Value());
  }
  if (without_neighbors > 0) report.add("folds_rows_without_neighbors", without_neighbors);
  if (unknown_labels > 0) report.add("folds_unknown_labels", unknown_labels);
  report.add_table("folds", std::move(rows));
  if (model.task() == Task::classify)
    add_recalls(report, "folds_", "rows of all folds", pooled_recalls(scores, output_names(model)));
}

void add_held_out(Report& report, const Training& training) {
  Report::List opening = verdict_of(training);
  if (!training.candidates.empty()) {
    opening.push_back(describe_kept(training));
    std::vector<Report::Fields> rows;
    for (const auto& [name, score, share] : ranked_candidates(training)) {
      if (share > 0) opening.push_back(fmt::format("{:6.1f}%  {}", 100 * share, name));
      const std::optional<double> known = training.model.held_out() ? std::optional(score) : std::nullopt;
      rows.push_back({{"name", name}, {"score", value_or_nothing(known)}, {"share", share}});
    }
    report.add("held_out_folds", training.folds);
    report.add_table("candidates", std::move(rows), {}, /*most_shown=*/0);
  }
  report.open_with(std::move(opening));
  if (!training.held_out_rows) return;

  // The model's own held-out score has the log loss or R squared, with the rows' weights.
  Score score = score_of(*training.held_out_rows, training.model);
  score.log_loss = score.r2 = std::nullopt;
  add_score(report, "held_out_", "held-out rows", score);
}

}  // namespace tandem::cli
