#include "tandem/model/internal/cluster_columns.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "distributed/collectives.h"
#include "io/bytes/text.h"
#include "model/index/position_rows.h"
#include "tandem/core/internal/warning.h"
#include "tandem/io/internal/choose.h"
#include "tandem/io/internal/table.h"
#include "tandem/model/internal/places.h"
#include "tandem/model/internal/row_sample.h"

namespace tandem {
namespace {

std::vector<std::string> axes_among(const Table& features) {
  const std::vector<Index> axes = cartesian_columns(features);
  return axes.empty() ? std::vector<std::string>() : features.select_columns(axes).names();
}

// The first two features that are plainly named as a place.
std::optional<NamedPlace> plain_place(const Table& features) {
  for (const NamedPlace& place : named_places(features.names())) {
    if (!place.is_doubtful && !place.is_offset) return place;
  }
  return std::nullopt;
}

// Narrows the features to a latitude and a longitude, in the order that they had.
void settle_on_places(ClusterColumns& columns, const ClusterColumnOptions& options) {
  const Table& candidates = columns.features;
  PositionOptions search{.index = options.index};
  if (!options.choice.columns.empty() || candidates.cols() == 2) search.a_columns = {":"};
  if (options.has_metric) search.metric = options.index.metric;
  const Positions positions = find_positions({candidates}, search, options.unit, {});
  const Table& places = positions.tables[0];
  check_coordinates(places, positions.index, Dtype::float64);

  const auto place_of = [&](Index col) {
    return std::ranges::find(candidates.file_columns(), places.file_columns()[col]) - candidates.file_columns().begin();
  };
  columns.index = positions.index;
  columns.index.longitude_first = place_of(1) < place_of(0);
  columns.is_sky = positions.is_sky;
  columns.features = columns.index.longitude_first ? places.select_columns({1, 0}) : places;
}

// Beside x, y and z, further columns are often properties such as a velocity or a label.
void note_columns_beside_axes(ClusterColumns& columns, const ClusterColumnOptions& options) {
  const Table& features = columns.features;
  const std::vector<std::string> axes = axes_among(features);
  if (axes.empty() || axes.size() + options.categorical.size() >= features.names().size()) return;
  std::string listed = axes[0];
  for (const std::string& axis : std::span(axes).subspan(1)) listed += "," + axis;
  if (options.index.box.size() == 1) {
    fail<OptionError>(
        "{} has the coordinates {} among {} features, which one period would all wrap; pass --columns {}, or a period "
        "for each feature",
        features.source(), list_in_quotes(axes), features.cols(), listed);
  }
  columns.notes.push_back(
      fmt::format("{}: all {} features count in the distance; for the coordinates alone, pass --columns {}",
                  features.source(), features.cols(), listed));
}

ClusterColumns columns_for_clusters(const Table& own, const ClusterColumnOptions& options, const Cluster& ranks) {
  const bool asks_for_places =
      options.has_metric ? options.index.metric == Metric::haversine : options.unit != Unit::none;
  const bool has_chosen = !options.choice.columns.empty();
  const std::optional<Table> weights = one_column(own, options.weights);
  ColumnChoice choice = options.choice;
  // Names settle what the places are, so those may be kept columns too.
  const bool finds_places = asks_for_places && !has_chosen && !named_places(own.names()).empty();
  if (finds_places) choice.keep.clear();
  if (weights) choice.keep.push_back(options.weights);

  ClusterColumns columns{candidate_features(own, choice), weights, options.index};
  Table& features = columns.features;
  if (!has_chosen && !finds_places)
    features = without_identifiers(features, find_columns(own, options.categorical), ranks, columns.notes);
  const std::optional<NamedPlace> place = options.has_metric ? std::nullopt : plain_place(features);
  if (place && !asks_for_places && !has_chosen && features.cols() > 2) {
    fail<OptionError>(
        "{} has the angles {} among {} features; to cluster those places, pass --metric haversine, or to take all as "
        "plain numbers, pass --metric euclidean",
        own.source(), list_in_quotes(features.select_columns({place->longitude, place->latitude}).names()),
        features.cols());
  }
  if (asks_for_places || place) {
    settle_on_places(columns, options);
  } else {
    require_unit_suits(options.unit, options.index.metric);
    if (!has_chosen) note_columns_beside_axes(columns, options);
  }
  return columns;
}

// The standard deviation of a column, without overflow.
double spread_of_column(const Matrix& rows, Index col) {
  const std::span<const double> values = rows.values<double>();
  const auto count = static_cast<double>(rows.rows());
  double mean = 0;
  for (Index at = col; at < rows.size(); at += rows.cols()) mean += (values[at] - values[col]) / count;
  double length = 0;
  for (Index at = col; at < rows.size(); at += rows.cols())
    length = std::hypot(length, values[at] - values[col] - mean);
  return length / std::sqrt(count);
}

}  // namespace

ClusterColumns choose_cluster_columns(const Table& own, const ClusterColumnOptions& options, const Cluster& ranks) {
  return together(ranks, [&] { return columns_for_clusters(own, options, ranks); });
}

void warn_of_uneven_spreads(const SavedIndex& saved, const Table& features, const Cluster& ranks) {
  constexpr double least_ratio = 20;  // The narrower column then has a four-hundredth of a squared distance.
  constexpr Index sample_cells = 1 << 20;
  const IndexOptions& options = saved.index.options();
  const bool has_own_scale = options.metric == Metric::seuclidean || options.metric == Metric::mahalanobis ||
                             options.metric == Metric::haversine || !options.column_weights.empty();
  const bool has_one_unit =
      !options.box.empty() || features.holds_images() || std::ssize(axes_among(features)) == features.cols();
  if (saved.preprocessor.scaling.scale != Scale::none || has_own_scale || has_one_unit) return;

  const Index most = std::clamp<Index>(sample_cells / features.cols(), 32, 1000);
  const Table own = features.select_rows(sample_of_rows(features.rows(), most, ranks));
  const Matrix sample = all_gather_rows(ranks, own.read_or_nan(0, own.rows()));
  std::vector<std::pair<double, Index>> spreads;
  for (Index col = 0; col < features.cols(); ++col) {
    const double spread = saved.preprocessor.encoding.is_category(col) ? 1 : spread_of_column(sample, col);
    if (spread > 0) spreads.emplace_back(spread, col);
  }
  if (spreads.empty()) return;
  // Among many columns, as in a spectrum, a few are narrow by nature.
  std::ranges::sort(spreads);
  const auto [narrow, narrow_col] = spreads[(spreads.size() - 1) / 4];
  const auto [wide, wide_col] = spreads.back();
  if (wide < least_ratio * narrow) return;
  const auto name = [&, names = features.names()](Index col) {
    return names.empty() ? std::to_string(features.file_columns()[col]) : in_quotes(names[col]);
  };
  warn(
      {Warning::Kind::data,
       fmt::format("{}: column {} spreads {:.3g} times as widely as column {}, which hardly counts in the distance; to "
                   "weigh all alike, pass --scale standard, or to keep them so, --scale none",
                   features.source(), name(wide_col), wide / narrow, name(narrow_col))});
}

}  // namespace tandem
