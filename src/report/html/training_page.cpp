// What a page shows of a training and of a model's predictions.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "core/random.h"
#include "model/model.h"
#include "model/train/dataset.h"
#include "report/html/charts.h"
#include "report/html/class_charts.h"
#include "tandem/report/internal/html.h"
#include "tandem/report/internal/verdict.h"

namespace tandem {
namespace {

constexpr Index most_scored_rows = 50'000;
constexpr Index most_targets = 6;

std::string regression_charts(const Model& model, const Matrix& truth, const Matrix& predicted) {
  const std::vector<double> truths = truth.to_vector<double>();
  const std::span<const double> answers = predicted.values<double>();
  const std::vector<std::string>& names = model.targets().names;
  std::string html;
  for (Index target = 0; target < std::min(predicted.cols(), most_targets); ++target) {
    std::vector<Dot> dots;
    for (Index at = target; at < predicted.size(); at += predicted.cols()) dots.push_back({truths[at], answers[at]});
    const std::string name = names.empty() ? fmt::format("Target {}", target) : names[target];
    html += chart_grid(parity_chart(name, dots) + residual_chart(name + ": residuals", dots));
  }
  if (predicted.cols() > most_targets)
    html += fmt::format("<p>The first {} of {} targets.</p>\n", most_targets, predicted.cols());
  return html;
}

// The chart's title for one of Iteration::details, or nothing if that figure has no chart.
std::string title_of(const std::string& detail) {
  static const std::map<std::string, std::string> titles = {{"gnorm", "Length of the gradient"},
                                                            {"alpha", "Step length"},
                                                            {"ratio", "Actual over predicted fall"},
                                                            {"lambda", "Damping"},
                                                            {"cg_steps", "Conjugate gradient steps"},
                                                            {"damping", "Damping"},
                                                            {"trials", "Trial steps"},
                                                            {"evaluations", "Evaluations"},
                                                            {"l2", "Estimated penalty"},
                                                            {"validation_score", "Validation score"},
                                                            {"effective_parameters", "Effective parameters"}};
  return titles.contains(detail) ? titles.at(detail) : "";
}

}  // namespace

void Page::add_held_out(const Training& training) {
  const Model& model = training.model;
  if (const std::vector<std::string> verdict = verdict_of(training); !verdict.empty())
    add_verdict(beats_constant(training), verdict[0] + ' ' + verdict[1]);
  if (!training.held_out_rows) return;
  const HeldOutRows& rows = *training.held_out_rows;
  add_heading("Predictions for the held-out rows");
  add_paragraph(fmt::format("Each of these {} rows was predicted by networks that had not been trained on it.",
                            rows.truth.rows()));
  const Score score = score_of(rows, model);
  Facts facts;
  for (const auto& [name, value] : {std::pair("accuracy", score.accuracy), {"AUC", score.auc}, {"RMSE", score.rmse}}) {
    if (value) facts.emplace_back(name, fmt::format("{:.4g}", *value));
  }
  add_facts(facts);
  body_ += model.task() == Task::classify ? class_charts(classified_rows(preprocessor_of(model), rows))
                                          : regression_charts(model, rows.truth, rows.predicted);
}

void Page::add_candidates(const Training& training) {
  if (training.candidates.empty()) return;
  const Model& model = training.model;
  add_heading("Candidates");
  add_paragraph(describe_kept(training));
  std::vector<std::vector<std::string>> cells = {{"share", "candidate"}};
  if (model.held_out()) cells[0].insert(cells[0].begin() + 1, held_out_measure(model));
  for (const auto& [name, score, share] : ranked_candidates(training)) {
    std::vector<std::string>& row = cells.emplace_back(1, share > 0 ? fmt::format("{:.1f}%", 100 * share) : "-");
    if (model.held_out()) row.push_back(held_out_figure(model, score));
    row.push_back(name);
  }
  add_table(cells);
}

void Page::add_traces(const Training& training) {
  if (training.model.method() != Method::net) return;
  const bool is_pack = training.solver == "pack";
  add_heading("The solver");
  if (is_pack) add_paragraph("The losses are those of the best candidate after each round.");
  std::vector<Iteration> states = training.summary.history;
  states.push_back(training.summary.last);
  const auto series = [&](const std::string& name, const std::function<Dot(double, const Iteration&)>& dot) {
    Series result{name};
    for (const Iteration& state : states) result.dots.push_back(dot(static_cast<double>(result.dots.size()), state));
    return result;
  };
  const Series validation = series(is_pack ? "held out" : "validation", [&](double i, const Iteration& state) {
    const double loss = state.validation_loss.value_or(NAN);
    return Dot{i, training.validates_by_accuracy ? 100 * (1 - loss) : loss};
  });
  std::vector losses = {series("training", [](double i, const Iteration& state) { return Dot{i, state.loss}; })};
  if (training.validation_rows > 0 && !training.validates_by_accuracy) losses.push_back(validation);

  const bool has_epochs = training.solver == "sgd" || training.solver == "adam" || training.images;
  const std::string unit = is_pack ? "round" : has_epochs ? "epoch" : "iteration";
  std::string charts = line_chart("Loss", unit, losses);
  if (training.validates_by_accuracy) charts += line_chart("Validation accuracy, %", unit, {validation});
  charts += line_chart("Loss over time", "seconds",
                       {series("", [](double, const Iteration& state) { return Dot{state.seconds, state.loss}; })});
  for (std::size_t field = 0; field < states[0].details.size(); ++field) {
    const std::string title = title_of(states[0].details[field].first);
    if (title.empty()) continue;
    charts += line_chart(title, unit, {series("", [&](double i, const Iteration& state) {
                           return Dot{i + 1, field < state.details.size() ? state.details[field].second : NAN};
                         })});
  }
  body_ += chart_grid(charts);
}

void Page::add_predictions(const Model& model, const Examples& examples) {
  const Index rows = examples.features.rows();
  const std::vector<Index> sample = stratified_sample(rows, most_scored_rows);
  if (sample.empty()) return;
  const ModelState& state = state_of(model);
  const Examples matched = match_examples(examples, state.preprocessor);
  const Examples chosen{matched.features.select_rows(sample), matched.targets.select_rows(sample)};
  body_ += model.task() == Task::classify
               ? class_charts(classified_rows(state, chosen, {}))
               : regression_charts(model, read_all(chosen.targets),
                                   model.predict(examples.features.select_rows(sample)).values);
  if (rows > most_scored_rows) add_paragraph(fmt::format("From {} of the {} rows.", most_scored_rows, rows));
}

}  // namespace tandem
