#include "output/comparison_report.h"

#include <fmt/core.h>

namespace tandem::cli {
namespace {

std::string place_of(const Discrepancy& found) {
  return found.layer == 0 ? found.quantity : fmt::format("{} of layer {}", found.quantity, found.layer);
}

Report::Fields iteration_row(const ComparedIteration& row) {
  using Rough = Report::Rough;
  return {{"iteration", row.worst.iteration},
          {"first_loss", Report::Fine{row.first.loss}},
          {"second_loss", Report::Fine{row.second.loss}},
          {"gradients", Rough{row.gradient_drift}},
          {"update_values", row.update_value_drift ? Report::Value(Rough{*row.update_value_drift}) : Report::Value()},
          {"weights", Rough{row.weight_drift}},
          {"step_share", Rough{row.worst.share()}},
          {"worst_in_step", place_of(row.worst)}};
}

// The table for --values, with a line for each iteration and weight. Iteration 0 has the start weights.
std::vector<Report::Fields> all_values(const TrainingComparison& comparison) {
  std::vector<Report::Fields> rows;
  const auto add = [&](Index iteration, const IterationValues& first, const IterationValues& second) {
    for (std::size_t i = 0; i < first.weights.size(); ++i) {
      const auto value = [&](const std::vector<double>& values) {
        return i < values.size() ? Report::Value(Report::Fine{values[i]}) : Report::Value();
      };
      rows.push_back({{"iteration", iteration},
                      {"parameter", static_cast<Index>(i)},
                      {"first_gradient", value(first.gradient)},
                      {"second_gradient", value(second.gradient)},
                      {"first_update", value(first.update_values)},
                      {"second_update", value(second.update_values)},
                      {"first_weight", value(first.weights)},
                      {"second_weight", value(second.weights)}});
    }
  };
  add(0, {.weights = comparison.first_start}, {.weights = comparison.second_start});
  for (const ComparedIteration& row : comparison.iterations) add(row.worst.iteration, row.first, row.second);
  return rows;
}

}  // namespace

Report report_of(const TrainingComparison& comparison) {
  Report report;
  report.add("first", comparison.first);
  report.add("second", comparison.second);
  report.add("net", comparison.net);
  report.add("solver", comparison.solver);
  if (!comparison.first_start.empty()) report.add_table("values", all_values(comparison));
  std::vector<Report::Fields> rows;
  std::ranges::transform(comparison.iterations, std::back_inserter(rows), iteration_row);
  report.add_table("iterations", std::move(rows));
  report.add_notes(
      {"Gradients, update values and weights are the largest differences between two separate runs, which drift apart.",
       "The step share is that of its tolerance which one step uses, when both sides take it from the same state."});

  if (const std::optional<Discrepancy>& found = comparison.disagreement) {
    report.add("disagreeing_iteration", found->iteration);
    if (found->layer > 0) report.add("disagreeing_layer", found->layer);
    report.add("disagreeing_quantity", found->quantity);
    report.add_verdict(
        false,
        fmt::format("{} disagrees with {} at iteration {}, in the {}: by {:.3g}, where rounding explains {:.3g}.",
                    comparison.second, comparison.first, found->iteration, place_of(*found), found->difference,
                    found->tolerance));
  } else {
    report.add_verdict(true, fmt::format("{} agrees with {} within rounding, at each of {} steps.", comparison.second,
                                         comparison.first, comparison.iterations.size()));
  }
  return report;
}

Report report_of(const NeighborComparison& comparison, const std::string& first, const std::string& second,
                 const std::function<Index(Index)>& query_number, const std::function<Index(Index)>& row_number) {
  Report report;
  report.add("first", first);
  report.add("second", second);
  report.add("queries", comparison.queries);
  report.add("neighbors", comparison.neighbors);
  report.add("differing_queries", comparison.differing_queries);
  const bool has_one_precision = first.substr(first.rfind(' ')) == second.substr(second.rfind(' '));
  if (!comparison.disagreement) {
    report.add_verdict(true, fmt::format("{} finds the same rows as {}{}.", second, first,
                                         has_one_precision ? ", at the same distances, bit for bit" : ""));
    return report;
  }
  const NeighborComparison::Place& place = *comparison.disagreement;
  const auto described = [&](Index row, double distance) {
    return row < 0 ? "no row" : fmt::format("row {} at {}", row_number(row), distance);
  };
  report.add("disagreeing_query", query_number(place.query));
  report.add("disagreeing_rank", place.rank);
  if (!has_one_precision)
    report.add_notes({"Each precision is exact for its own numbers, so near ties may change places."});
  report.add_verdict(false,
                     fmt::format("For query {} at rank {}, {} finds {}, but {} finds {}.", query_number(place.query),
                                 place.rank, first, described(place.first_row, place.first_distance), second,
                                 described(place.second_row, place.second_distance)));
  return report;
}

}  // namespace tandem::cli
