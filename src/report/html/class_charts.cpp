#include "report/html/class_charts.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "report/html/charts.h"
#include "report/html/escape.h"

namespace tandem {
namespace {

constexpr std::size_t most_curves = 6;
constexpr std::size_t most_confused_labels = 30;

// A claim about one row, such as that it has a label.
struct Forecast {
  double probability;
  bool came_true;
};

// Up to `most` of the labels, in their own order.
std::vector<Index> most_frequent(const std::vector<Index>& frequencies, std::size_t most) {
  std::vector<Index> labels(frequencies.size());
  std::iota(labels.begin(), labels.end(), 0);
  std::ranges::stable_sort(labels, std::greater(), [&](Index label) { return frequencies[label]; });
  labels.resize(std::min(labels.size(), most));
  std::ranges::sort(labels);
  return labels;
}

// The forecasts are sorted by falling probability. Unless some came true and some did not, there is no curve.
Series roc_curve(const std::string& label, const std::vector<Forecast>& forecasts) {
  const auto positives = static_cast<double>(std::ranges::count(forecasts, true, &Forecast::came_true));
  const double negatives = static_cast<double>(forecasts.size()) - positives;
  if (positives == 0 || negatives == 0) return {};
  std::vector<Dot> dots = {{0, 0}};
  Dot counts{0, 0};
  Dot corner{0, 0};
  double area = 0;
  for (std::size_t i = 0; i < forecasts.size(); ++i) {
    ++(forecasts[i].came_true ? counts.y : counts.x);
    const bool is_last = i + 1 == forecasts.size();
    if (!is_last && forecasts[i + 1].probability == forecasts[i].probability) continue;
    const Dot next{counts.x / negatives, counts.y / positives};
    area += (next.x - corner.x) * (next.y + corner.y) / 2;
    corner = next;
    // Closer corners could not be told apart.
    if (is_last || next.x + next.y - dots.back().x - dots.back().y > 0.005) dots.push_back(next);
  }
  return {label, std::move(dots), false, fmt::format("AUC {:.3f}", area)};
}

// The mean probability and the share that came true, in bins of forecasts that are sorted by falling probability.
// A bin spans a tenth of the scale or holds a fifth of the rows, but has enough rows for its share to mean something.
Series calibration_curve(const std::string& name, const std::vector<Forecast>& forecasts) {
  constexpr std::size_t least_rows = 20;
  Series curve{name};
  Dot sums{0, 0};
  for (std::size_t first = 0, end = 1; end <= forecasts.size(); ++end) {
    sums = {sums.x + forecasts[end - 1].probability, sums.y + (forecasts[end - 1].came_true ? 1 : 0)};
    const std::size_t rows = end - first;
    if (end < forecasts.size()) {
      const double next = forecasts[end].probability;
      const bool is_full = forecasts[first].probability - next >= 0.1 || 5 * rows >= forecasts.size();
      const bool may_end =
          std::min(rows, forecasts.size() - end) >= least_rows && next < forecasts[end - 1].probability;
      if (!is_full || !may_end) continue;
    }
    curve.dots.push_back({sums.x / static_cast<double>(rows), sums.y / static_cast<double>(rows)});
    sums = {0, 0};
    first = end;
  }
  return curve;
}

// The rarer labels share the last row and column with the labels that the model has never seen, and with the
// rows that got no prediction.
std::string confusion_matrix(const ClassifiedRows& rows, const std::vector<Index>& answers,
                             const std::vector<Index>& truths) {
  const std::vector<Index> shown = most_frequent(rows.frequencies, most_confused_labels);
  std::vector<std::string> names;
  names.reserve(shown.size() + 1);
  for (const Index label : shown) names.push_back(escaped(rows.names[label], 24));
  const bool lacks_labels = std::ranges::count(truths, -1) + std::ranges::count(answers, -1) > 0;
  if (shown.size() < rows.names.size() || lacks_labels) names.emplace_back("<i>others</i>");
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

}  // namespace

std::string class_charts(const ClassifiedRows& rows) {
  const bool is_binary = rows.names.size() == 2 && !rows.is_multilabel;
  const std::vector<Index> curved = is_binary ? std::vector<Index>{1} : most_frequent(rows.frequencies, most_curves);
  std::vector<std::vector<Forecast>> of_labels(curved.size());
  std::vector<Forecast> of_answers;
  std::vector<Index> truths;
  std::vector<Index> answers;
  rows.for_each([&](const ClassifiedRow& row) {
    for (std::size_t i = 0; i < curved.size(); ++i)
      of_labels[i].push_back({row.probability_of(curved[i]), std::ranges::binary_search(row.truth, curved[i])});
    truths.push_back(row.truth.empty() ? -1 : row.truth[0]);
    answers.push_back(row.predicted.empty() ? -1 : row.predicted[0]);
    if (answers.back() >= 0)
      of_answers.push_back({row.probability_of(answers.back()), answers.back() == truths.back()});
  });

  const auto sort = [](std::vector<Forecast>& forecasts) {
    std::ranges::sort(forecasts, std::greater(), &Forecast::probability);
  };
  std::vector<Series> rocs;
  std::vector<Series> calibrations;
  for (std::size_t i = 0; i < curved.size(); ++i) {
    sort(of_labels[i]);
    rocs.push_back(roc_curve(rows.names[curved[i]], of_labels[i]));
    calibrations.push_back(calibration_curve(rows.names[curved[i]], of_labels[i]));
  }
  // Among many labels each has too few rows for a curve of its own.
  if (!is_binary && !rows.is_multilabel) {
    sort(of_answers);
    calibrations = {calibration_curve("of the predicted label", of_answers)};
  }
  const std::string charts =
      share_chart("ROC", "false positive rate", "true positive rate", rocs, /*marks_dots=*/false) +
      share_chart("Calibration", "predicted probability", "observed share", calibrations, /*marks_dots=*/true);
  const std::string note =
      rows.names.size() > most_curves
          ? fmt::format("<p>The {} most frequent of the {} labels have curves.</p>\n", most_curves, rows.names.size())
          : "";
  return chart_grid(charts) + note + (rows.is_multilabel ? "" : confusion_matrix(rows, answers, truths));
}

}  // namespace tandem
