// What a page shows of a training and of a model's predictions.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "model/model.h"
#include "model/train/dataset.h"
#include "report/html/charts.h"
#include "report/html/escape.h"
#include "tandem/report/internal/html.h"

namespace tandem {
namespace {

constexpr Index most_scored_rows = 50'000;
constexpr Index most_targets = 6;
constexpr Index most_labels = 30;

std::string parity_charts(const Model& model, const Matrix& predicted, const Table& targets) {
  const std::vector<double> truths = read_all(targets).to_vector<double>();
  const std::span<const double> answers = predicted.values<double>();
  const std::vector<std::string>& names = model.targets().names;
  std::string charts;
  for (Index target = 0; target < std::min(predicted.cols(), most_targets); ++target) {
    std::vector<Dot> dots;
    for (Index at = target; at < predicted.size(); at += predicted.cols()) dots.push_back({truths[at], answers[at]});
    charts += parity_chart(names.empty() ? fmt::format("Target {}", target) : names[target], std::move(dots));
  }
  return chart_grid(charts);
}

// The rarer labels share the last row and column with the labels that the model has never seen, and with the
// rows that got no prediction.
std::string confusion_matrix(const Model& model, const std::vector<Index>& answers, const std::vector<Index>& truths) {
  std::vector<Index> frequencies(model.labels().size());
  for (const Index label : truths) {
    if (label >= 0) ++frequencies[label];
  }
  std::vector<Index> shown(frequencies.size());
  std::iota(shown.begin(), shown.end(), 0);
  std::ranges::stable_sort(shown, std::greater(), [&](Index label) { return frequencies[label]; });
  shown.resize(std::min<std::size_t>(shown.size(), most_labels));
  std::ranges::sort(shown);

  std::vector<std::string> names;
  names.reserve(shown.size() + 1);
  for (const Index label : shown) names.push_back(escaped(model.labels()[label], 24));
  const bool lacks_labels = std::ranges::count(truths, -1) + std::ranges::count(answers, -1) > 0;
  if (shown.size() < frequencies.size() || lacks_labels) names.emplace_back("<i>others</i>");
  std::vector<std::vector<Index>> counts(names.size(), std::vector<Index>(names.size()));
  const auto place = [&](Index label) { return std::ranges::find(shown, label) - shown.begin(); };
  for (std::size_t row = 0; row < truths.size(); ++row) ++counts[place(truths[row])][place(answers[row])];

  std::string html = R"(<div class="scroll"><table class="heat"><thead><tr><th>true \ predicted</th>)";
  for (const std::string& name : names) html += "<th>" + name + "</th>";
  html += "</tr></thead>\n";
  for (std::size_t truth = 0; truth < names.size(); ++truth) {
    const auto total = static_cast<double>(std::accumulate(counts[truth].begin(), counts[truth].end(), Index{0}));
    html += "<tr><th>" + names[truth] + "</th>";
    for (const Index count : counts[truth]) {
      html += count == 0 ? "<td></td>"
                         : fmt::format(R"(<td style="--share:{:.2f}">{}</td>)",
                                       0.6 * std::sqrt(static_cast<double>(count) / total), count);
    }
    html += "</tr>\n";
  }
  return html + "</table></div>\n";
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
                                                            {"effective_parameters", "Effective parameters"}};
  return titles.contains(detail) ? titles.at(detail) : "";
}

}  // namespace

void Page::add_training(const Training& training) {
  if (training.model.method() != Method::net) return;
  std::vector<Iteration> states = training.summary.history;
  states.push_back(training.summary.last);
  const auto series = [&](const std::string& name, const std::function<Dot(double, const Iteration&)>& dot) {
    Series result{name};
    for (const Iteration& state : states) result.dots.push_back(dot(static_cast<double>(result.dots.size()), state));
    return result;
  };
  const Series validation = series("validation", [&](double i, const Iteration& state) {
    const double loss = state.validation_loss.value_or(NAN);
    return Dot{i, training.validates_by_accuracy ? 100 * (1 - loss) : loss};
  });
  std::vector losses = {series("training", [](double i, const Iteration& state) { return Dot{i, state.loss}; })};
  if (training.validation_rows > 0 && !training.validates_by_accuracy) losses.push_back(validation);

  const std::string unit = training.solver == "sgd" || training.solver == "adam" ? "epoch" : "iteration";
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
  const Table targets = match_examples(examples, state_of(model).preprocessor).targets.select_rows(sample);
  const Matrix predicted = model.predict(examples.features.select_rows(sample)).values;
  body_ += model.task() == Task::classify
               ? confusion_matrix(model, predicted.to_vector<Index>(), model.label_positions(targets))
               : parity_charts(model, predicted, targets);
  if (rows > most_scored_rows) add_paragraph(fmt::format("From {} of the {} rows.", most_scored_rows, rows));
  if (predicted.cols() > most_targets)
    add_paragraph(fmt::format("The first {} of {} targets.", most_targets, predicted.cols()));
}

}  // namespace tandem
