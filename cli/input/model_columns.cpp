#include "input/model_columns.h"

#include <fmt/core.h>

#include "options/search_arguments.h"
#include "tandem/io/internal/choose.h"
#include "tandem/io/internal/share.h"

namespace tandem::cli {

Table resized_with_note(const Table& table, const ColumnKeys& keys, const Console& console) {
  Table resized = resized_for(table, keys);
  if (resized.columns_cut() > 0) {
    console.note(fmt::format("{}: left out its last {} of {} columns, which no training row had", table.source(),
                             resized.columns_cut(), resized.cols() + resized.columns_cut()));
  }
  return resized;
}

Model model_for(const Model& model, const DataOptions& data, const Table& table) {
  const Table features = find_features(table, data.choice, model.features());
  for (const Index col : find_columns(features, data.categorical_among(table, features))) {
    if (!model.categories(col).empty()) continue;
    throw OptionError(
        fmt::format("--categorical: the model takes column {} as a number", features.file_columns()[col]));
  }
  data.check_shape(features);
  if (data.shape && model.method() == Method::net) {
    const Network& network = model.members().front();
    if (!network.image_layers().empty() && network.input_shape() != data.shape) {
      throw OptionError("--shape: the model takes images of " + to_string(network.input_shape()));
    }
  }
  return model.with_pixel_order(data.pixel_order.value_or(model.pixel_order()));
}

Table find_features(const Table& table, ColumnChoice choice, const ColumnKeys& keys) {
  // Names settle what the features are, so one of them may be kept as well.
  const bool has_names = !keys.names.empty() && !table.names().empty();
  if (has_names) choice.keep.clear();
  const Table chosen = choose_features(table, choice);
  Table features = [&] {
    try {
      return match_columns(chosen, keys);
    } catch (const DataError& error) {
      if (chosen.cols() == table.cols() || (choice.columns.empty() && choice.ignore.empty())) throw;
      throw DataError(fmt::format("once columns are left out, {}", error.what()));
    }
  }();
  if (!has_names && !choice.columns.empty() && chosen.cols() == features.cols() &&
      chosen.file_columns() != features.file_columns()) {
    throw OptionError("--columns gives the features in another order than training did; list them in that order");
  }
  return features;
}

Examples find_examples(const Table& table, const ColumnChoice& choice, const ColumnKeys& features,
                       const ColumnKeys& targets, const std::filesystem::path& labels, const std::string& labels_option,
                       const TextOptions& text) {
  const Table inputs = find_features(table, choice, features);
  if (!labels.empty()) return {inputs, read_labels(path_for_rank(labels, ranks()), table, text)};
  if (!choice.target.empty()) return {inputs, table.select_columns(find_columns(table, choice.target))};
  if (const std::optional<Table> own = table.own_labels()) return {inputs, *own};

  const bool has_names = !targets.names.empty() && !table.names().empty();
  if (has_names || (table.cols() == targets.file_cols && table.cols() > inputs.cols())) {
    const Table answers = match_columns(table, targets);
    // Names match in any case, but the feature y cannot stand in for the target Y.
    const auto is_stand_in = [&](const std::string& name) {
      return std::ranges::count(features.names, name) > 0 && std::ranges::count(targets.names, name) == 0;
    };
    if (std::ranges::none_of(answers.names(), is_stand_in)) return {inputs, answers};
  }
  throw DataError(fmt::format("{} does not show which column is the target; give the answers with {} FILE",
                              table.source(), labels_option));
}

void add_model(Report& report, const Model& model) {
  report.add("task", to_string(model.task()));
  if (model.method() == Method::net && !model.members().front().image_layers().empty()) {
    report.add("shape", to_string(model.members().front().input_shape()));
    report.add("pixel_order", to_string(model.pixel_order()));
  } else {
    report.add("features", column_names(model.features()));
  }
  const std::vector<std::string> names = column_names(model.features());
  Report::List categorical;
  for (Index col = 0; col < std::ssize(names); ++col) {
    if (!model.categories(col).empty()) categorical.push_back(names[col]);
  }
  if (!categorical.empty()) report.add("categorical", categorical);
  report.add("targets", column_names(model.targets()));
  if (model.task() == Task::classify) report.add("labels", model.labels());
  report.add("scale", to_string(model.scaling().scale));
  report.add("method", to_string(model.method()));
  if (model.method() == Method::net) {
    report.add("net", to_string(model.members().front()));
    report.add("parameters", model.members().front().parameters().size());
    if (model.members().size() > 1) report.add("ensemble", std::ssize(model.members()));
  } else {
    report.add("k", model.neighbors().k);
    report.add("neighbor_weights", to_string(model.neighbors().weights));
    add_plan(report, model.neighbors().index, model.neighbors().k);
  }
  report.add("dtype", to_string(model.dtype()));
}

void add_score(Report& report, const std::string& prefix, const Score& score) {
  report.add(prefix + "rows", score.rows);
  if (score.accuracy) report.add(prefix + "accuracy", *score.accuracy);
  if (score.unknown_labels > 0) report.add(prefix + "unknown_labels", score.unknown_labels);
  if (score.r2) report.add(prefix + "r2", *score.r2);
  if (score.rmse) report.add(prefix + "rmse", *score.rmse);
}

}  // namespace tandem::cli
